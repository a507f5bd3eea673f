// A device library: `devrt build . --arch sm_90 --out lib`.
double twice(double x) { return 2 * x; }
