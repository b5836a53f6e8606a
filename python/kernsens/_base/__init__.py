"""What every storey uses: validation, the scheduler, results, files and the platform."""
