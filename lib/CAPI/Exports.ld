/* The public libraries export the C API and the namespace `tilewright`, and nothing else. */
{
  global: tile[A-Z]*; _ZN10tilewright*;
  local: *;
};
