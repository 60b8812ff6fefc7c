"""What a data folder holds, joined to its pictures, before anything is taken for a label."""
