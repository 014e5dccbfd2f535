name: md_agreement
language: en
