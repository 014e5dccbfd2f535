name: votes
