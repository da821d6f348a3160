"""What a module's file holds: its digest, and what it shows of the members."""
