"""Rewording a text so that its explanation changes and its prediction stays (TEF, Ivankay et al. 2022).

An attack is a source of synonyms, constraints and a search.
"""
