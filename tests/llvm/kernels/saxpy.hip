__attribute__((global)) void saxpy(float *y, const float *x, const int *at) {
  int i = at[__builtin_amdgcn_workitem_id_x()];
  y[i] = 3.25f * x[i] + y[i];
}
