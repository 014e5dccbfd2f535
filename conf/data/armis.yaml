name: armis
language: ar
