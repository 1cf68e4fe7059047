"""The report's figures. Each PNG file carries its own title and caption."""
