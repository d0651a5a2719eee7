"""The summaries of the sequence round an allele, from which its posterior is learned.

Any change to one of them needs new weights: `python -m studies.allele_age.refit`.
"""
