"""`pyem play`. `server` hands the page's requests to `playground`."""
