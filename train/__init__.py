"""Executes a MetaGraph. It knows no network, optimizer or data layout."""
