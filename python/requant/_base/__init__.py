"""What every layer may use: errors, findings, wording, atomic files and progress bars."""
