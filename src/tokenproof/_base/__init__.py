"""What every part uses: options, errors, progress and the base of all figures."""
