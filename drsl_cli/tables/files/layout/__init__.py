"""Where the table lies in a text file or a sheet: its title, its header, its data rows and its summaries."""
