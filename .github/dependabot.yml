# Keeps the pinned actions up to date. The Python packages are pinned in constraints.txt, which is refreshed as a whole.
version: 2
updates:
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
    cooldown: {default-days: 7}
    groups:
      actions: {patterns: ["*"]}
