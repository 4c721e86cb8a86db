"""Who the staff are, how they sign in, and what each may see."""
