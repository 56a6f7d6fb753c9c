"""Images at URLs: which may be fetched, how a URL is shown, and the fetching itself."""
