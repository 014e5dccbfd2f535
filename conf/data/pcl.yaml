name: pcl
language: en
