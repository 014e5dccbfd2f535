name: convabuse
language: en
