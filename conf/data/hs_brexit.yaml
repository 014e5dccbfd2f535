name: hs_brexit
language: en
