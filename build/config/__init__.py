"""From recipes, the user's file and each `-o` to checked settings and components."""
