"""`malfit month`: scout's loop across separate runs, on a state folder."""
