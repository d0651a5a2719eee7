"""One self-contained page for a whole job, made from what each analysis declares."""
