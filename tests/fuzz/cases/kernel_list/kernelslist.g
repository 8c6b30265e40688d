MemcpyHtoD,0x00007f0000001000,4096
kernel-1.traceg
MemcpyDtoH,0x0,4
kernel-1.traceg.xz
