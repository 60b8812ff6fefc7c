"""What keeps any request, or any crowd of them, from exhausting the server."""
