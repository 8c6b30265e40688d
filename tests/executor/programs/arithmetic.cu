// Arithmetic, conversions and exchanges between lanes, on edge cases and random operands.
//
// A case is a piece of PTX. Its operands are A, B and C (64 bits), their lower halves a, b and c, their lowest quarters
// ha, hb and hc, and the predicate p. It writes any of D, d, hd and q. Many cases share a kernel, which is quicker to
// compile and to disassemble.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstring>

#include "report.cuh"

// clang-format off
#define ROUNDINGS(X, op, rest) X(op ".rn" rest) X(op ".rz" rest) X(op ".rm" rest) X(op ".rp" rest)
#define TO_INTEGER(X, rest) X("cvt.rni" rest) X("cvt.rzi" rest) X("cvt.rmi" rest) X("cvt.rpi" rest)
#define ORDERS(X, op, rest) \
  X(op ".eq" rest) X(op ".ne" rest) X(op ".lt" rest) X(op ".le" rest) X(op ".gt" rest) X(op ".ge" rest)
#define FLOAT_ORDERS(X, op, rest) ORDERS(X, op, rest) X(op ".equ" rest) X(op ".neu" rest) X(op ".ltu" rest) \
  X(op ".leu" rest) X(op ".gtu" rest) X(op ".geu" rest) X(op ".num" rest) X(op ".nan" rest)
#define SIGNS(X, op, rest) X(op ".s" rest) X(op ".u" rest)
// The compiler moves such bits to predicates all at once.
#define TEST_BIT(bit, code) "and.b32 t,a," bit "; setp.ne.u32 r,t,0; @r " code ";"
#define TEST_BITS(v, w, x, y, z) TEST_BIT(v, "add.u32 d,d,b") TEST_BIT(w, "xor.b32 d,d,c") \
  TEST_BIT(x, "mul.lo.u32 d,d,b") TEST_BIT(y, "add.u32 d,d,c") TEST_BIT(z, "xor.b32 d,d,b") "not.b32 d,d"

#define INTEGER_CASES(X) \
  X("add.s32 d,a,b") X("sub.s32 d,a,b") X("add.sat.s32 d,a,b") X("sub.sat.s32 d,a,b") X("neg.s32 d,a") \
  X("abs.s32 d,a") X("add.s32 t,a,b; sub.s32 d,t,c") X("add.s32 d,a,77") X("add.cc.u32 t,a,b; addc.u32 d,c,a") \
  X("sub.cc.u32 t,a,b; subc.u32 d,c,a") X("add.cc.u32 t,a,b; addc.cc.u32 t,c,a; addc.u32 d,t,0") \
  X("sub.cc.u32 t,a,b; subc.cc.u32 t,c,a; subc.u32 d,t,0") X("mad.lo.cc.u32 t,a,b,c; madc.hi.u32 d,a,b,t") \
  X("mad.hi.cc.u32 t,a,b,c; madc.lo.cc.u32 t,a,c,t; addc.u32 d,t,0") X("mad.hi.cc.s32 t,a,b,c; addc.u32 d,t,0") \
  X("mul.lo.s32 d,a,b") SIGNS(X, "mul.hi", "32 d,a,b") SIGNS(X, "mul.wide", "32 D,a,b") X("mad.lo.s32 d,a,b,c") \
  SIGNS(X, "mad.hi", "32 d,a,b,c") X("mad.hi.sat.s32 d,a,b,c") SIGNS(X, "mad.wide", "32 D,a,b,C") \
  X("mul.lo.s32 t,a,b; sub.s32 d,t,c") X("mul.wide.s32 T,a,b; sub.s64 D,T,C") SIGNS(X, "mul24.lo", "32 d,a,b") \
  SIGNS(X, "mul24.hi", "32 d,a,b") SIGNS(X, "sad", "32 d,a,b,c") X("or.b32 t,b,1; div.u32 d,a,t") \
  X("or.b32 t,b,2; and.b32 t,t,-2; div.s32 d,a,t") X("or.b32 t,b,1; rem.u32 d,a,t") X("or.b32 t,b,2; rem.s32 d,a,t") \
  SIGNS(X, "div", "32 d,a,7") SIGNS(X, "div", "32 d,a,16") SIGNS(X, "min", "32 d,a,b") SIGNS(X, "max", "32 d,a,b") \
  SINCE_90(X("min.relu.s32 d,a,b")) SINCE_90(X("max.relu.s16x2 d,a,b")) SINCE_90(SIGNS(X, "min", "16x2 d,a,b")) \
  SINCE_90(SIGNS(X, "max", "16x2 d,a,b")) SINCE_90(X("add.s16x2 d,a,b")) X("max.s32 t,a,b; max.s32 d,t,c") \
  X("min.u32 t,a,b; min.u32 d,t,c") X("add.s32 t,a,b; min.s32 d,t,c") X("sub.s32 t,a,b; max.u32 d,t,c") \
  SINCE_90(X("add.s32 t,a,c; max.relu.s32 d,t,b")) SINCE_90(X("add.s16x2 t,a,c; max.s16x2 d,t,b")) \
  SINCE_90(X("min.u16x2 t,a,c; min.u16x2 d,t,b")) SINCE_90(X("max.s16x2 t,a,c; max.relu.s16x2 d,t,b")) \
  X("popc.b32 d,a") X("not.b32 t,a; popc.b32 d,t") X("clz.b32 d,a") SIGNS(X, "bfind", "32 d,a") \
  SIGNS(X, "bfind.shiftamt", "32 d,a") X("brev.b32 d,a") X("and.b32 t,b,31; fns.b32 d,a,t,1") \
  SIGNS(X, "bfe", "32 d,a,b,c") SIGNS(X, "bfe", "32 d,a,5,9") X("bfi.b32 d,a,b,c,11") X("bfi.b32 d,a,b,7,c") \
  SIGNS(X, "szext.clamp", "32 d,a,b") SIGNS(X, "szext.wrap", "32 d,a,b") X("bmsk.clamp.b32 d,a,b") \
  X("bmsk.wrap.b32 d,a,b") SIGNS(X, "dp4a.s32", "32 d,a,b,c") SIGNS(X, "dp4a.u32", "32 d,a,b,c") \
  SIGNS(X, "dp2a.lo.s32", "32 d,a,b,c") SIGNS(X, "dp2a.hi.u32", "32 d,a,b,c") X("vabsdiff4.u32.u32.u32 d,a,b,c") \
  X("vabsdiff4.u32.u32.u32.add d,a,b,c") X("vabsdiff4.s32.s32.s32.add d,a,b,c") X("vadd4.u32.u32.u32.sat d,a,b,c") \
  X("vsub2.s32.s32.s32.sat d,a,b,c") X("and.b32 d,a,b") X("not.b32 d,a") X("cnot.b32 d,a") X("lop3.b32 d,a,b,c,0x96") \
  X("lop3.b32 d,a,b,c,0xe8") X("lop3.b32 d,a,b,c,0x1b") X("lop3.b32 d,a,b,c,0x6d") \
  X("and.b32 t,a,b; setp.ne.u32 q,t,0") X("lop3.or.b32 d|q,a,b,c,0x80,p") X("lop3.and.b32 d|q,a,b,c,0x40,p") \
  X("shl.b32 d,a,b") SIGNS(X, "shr", "32 d,a,b") X("shf.l.wrap.b32 d,a,c,b") X("shf.r.wrap.b32 d,a,c,b") \
  X("shf.l.clamp.b32 d,a,c,b") X("shf.r.clamp.b32 d,a,c,b") X("shl.b32 t,a,3; add.s32 d,t,b") \
  X("shl.b32 t,a,3; sub.s32 d,b,t") X("shl.b32 t,a,5; sub.s32 d,t,b") X("shr.u32 t,a,3; add.s32 d,t,b") \
  X("shr.s32 t,a,3; add.s32 d,t,b") X("shr.s32 t,a,7; sub.s32 d,t,b") \
  X("cvt.s64.s32 T,a; shl.b64 T,T,2; add.s64 D,T,B") X("prmt.b32 d,a,c,b") X("prmt.b32 d,a,b,0x7610") \
  X("prmt.b32 d,a,b,0x9a13") X("prmt.b32.f4e d,a,c,b") X("prmt.b32.b4e d,a,c,b") X("prmt.b32.rc8 d,a,c,b") \
  X("prmt.b32.ecl d,a,c,b") X("prmt.b32.ecr d,a,c,b") X("prmt.b32.rc16 d,a,c,b") X("selp.b32 d,a,b,p") \
  X("slct.b32.s32 d,a,b,c") ORDERS(X, "setp", ".s32 q,a,b") ORDERS(X, "setp", ".u32 q,a,b") \
  X("setp.lt.and.s32 q,a,b,p") X("setp.lt.or.u32 q,a,b,!p") X("setp.ge.xor.s32 q,a,b,p") \
  ORDERS(X, "setp", ".or.s32 q,a,c,p") ORDERS(X, "setp", ".and.u32 q,a,c,p") X(TEST_BITS("1", "2", "4", "16", "32")) \
  X(TEST_BITS("0x100", "0x400", "0x800", "0x2000", "0x4000")) X("setp.gt.and.s32 r|q,a,b,p; selp.b32 d,a,c,r") \
  X("set.lt.u32.s32 d,a,b") X("set.le.f32.u32 d,a,b") \
  X("setp.lt.s32 r,a,0; setp.lt.s32 q,b,0; xor.pred q,q,r; and.pred q,q,p") X("add.s16 hd,ha,hb") \
  X("mul.lo.s16 hd,ha,hb") SIGNS(X, "mul.hi", "16 hd,ha,hb") SIGNS(X, "mul.wide", "16 d,ha,hb") \
  SIGNS(X, "min", "16 hd,ha,hb") SIGNS(X, "shr", "16 hd,ha,b") X("abs.s16 hd,ha") SIGNS(X, "cvt.s32", "8 d,a") \
  SIGNS(X, "cvt.sat", "8.s32 d,a") SIGNS(X, "cvt.sat", "16.s32 d,a") SIGNS(X, "cvt.sat", "8.u32 d,a") \
  X("cvt.sat.u32.s32 d,a") SIGNS(X, "cvt.pack.sat", "16.s32 d,a,b") SIGNS(X, "cvt.pack.sat", "8.s32.b32 d,a,b,c") \
  ROUNDINGS(X, "cvt", ".f32.s32 d,a") ROUNDINGS(X, "cvt", ".f32.u32 d,a") SIGNS(X, "cvt.rn.f64", "32 D,a") \
  SIGNS(X, "cvt.rn.f32", "16 d,ha") SIGNS(X, "cvt.rn.f32", "8 d,a") X("shr.u32 t,a,16; cvt.rn.f32.s8 d,t") \
  X("shr.u32 t,a,16; cvt.rn.f32.s16 d,t") ROUNDINGS(X, "cvt", ".f16.s32 hd,a") X("cvt.rn.f16.u16 hd,ha") \
  SINCE_90(ROUNDINGS(X, "cvt", ".bf16.s32 hd,a")) X("cvt.rn.f16.s8 hd,a") X("cvt.rn.f64.s16 D,ha") \
  X("shfl.sync.idx.b32 d|q,a,b,31,-1") X("shfl.sync.up.b32 d|q,a,3,0,-1") X("shfl.sync.down.b32 d|q,a,b,31,-1") \
  X("shfl.sync.bfly.b32 d|q,a,5,31,-1") X("shfl.sync.idx.b32 d|q,a,b,c,-1") X("shfl.sync.up.b32 d|q,a,b,c,-1") \
  X("shfl.sync.down.b32 d|q,a,b,c,-1") X("shfl.sync.bfly.b32 d|q,a,b,c,-1") X("vote.sync.ballot.b32 d,p,-1") \
  X("setp.lt.u32 r,a,3; vote.sync.all.pred q,r,-1") X("setp.lt.u32 r,a,3; vote.sync.any.pred q,r,-1") \
  X("setp.lt.u32 r,a,3; vote.sync.uni.pred q,r,-1") X("match.any.sync.b32 d,b,-1") X("match.all.sync.b32 d|q,a,-1") \
  X("redux.sync.add.s32 d,b,-1") SIGNS(X, "redux.sync.min", "32 d,b,-1") SIGNS(X, "redux.sync.max", "32 d,b,-1") \
  X("redux.sync.and.b32 d,a,-1") X("redux.sync.or.b32 d,a,-1") X("redux.sync.xor.b32 d,b,-1") \
  SINCE_90(X("elect.sync d|q,-1")) X("movmatrix.sync.aligned.m8n8.trans.b16 d,b") X("activemask.b32 d") \
  X("mov.u32 d,%%lanemask_lt") X("mov.u32 d,%%lanemask_le") X("mov.u32 d,%%lanemask_gt") X("mov.u32 d,%%lanemask_ge") \
  X("mov.u32 d,%%lanemask_eq")

#define LONG_CASES(X) \
  X("add.s64 D,A,B") X("sub.s64 D,A,B") X("add.s64 T,A,C; add.s64 D,T,B") X("sub.s64 T,A,C; sub.s64 D,T,B") \
  X("sub.s64 T,C,A; add.s64 D,T,B") X("neg.s64 D,A") X("abs.s64 D,A") X("mul.lo.s64 D,A,B") \
  SIGNS(X, "mul.hi", "64 D,A,B") X("mad.lo.s64 D,A,B,C") X("add.cc.u64 T,A,B; addc.u64 D,C,T") \
  X("or.b64 T,B,1; div.u64 D,A,T") X("or.b64 T,B,2; and.b64 T,T,-2; div.s64 D,A,T") X("or.b64 T,B,1; rem.u64 D,A,T") \
  X("or.b64 T,B,2; rem.s64 D,A,T") SIGNS(X, "div", "64 D,A,10") SIGNS(X, "min", "64 D,A,B") \
  SIGNS(X, "max", "64 D,A,B") X("popc.b64 d,A") X("clz.b64 d,A") SIGNS(X, "bfind", "64 d,A") X("brev.b64 D,A") \
  X("and.b32 t,b,127; bfe.s64 D,A,t,13") X("and.b32 t,c,63; bfi.b64 D,A,B,t,20") X("shl.b64 D,A,b") \
  SIGNS(X, "shr", "64 D,A,b") X("and.b32 t,c,63; shl.b64 D,A,t") X("and.b32 t,c,63; shr.s64 D,A,t") \
  X("shl.b64 T,A,4; add.s64 D,T,B") X("shl.b64 T,A,4; sub.s64 D,B,T") X("shl.b64 T,A,6; sub.s64 D,T,B") \
  X("shr.u64 T,A,63; add.s64 D,T,B") X("shr.s64 T,A,9; add.s64 D,T,B") ORDERS(X, "setp", ".s64 q,A,B") \
  ORDERS(X, "setp", ".u64 q,A,B") ORDERS(X, "setp", ".or.s64 q,A,C,p") X("cvt.sat.s32.s64 d,A") \
  X("match.any.sync.b64 d,B,-1") X("match.all.sync.b64 d|q,A,-1") ROUNDINGS(X, "cvt", ".f32.s64 d,A") \
  ROUNDINGS(X, "cvt", ".f32.u64 d,A") ROUNDINGS(X, "cvt", ".f64.s64 D,A") ROUNDINGS(X, "cvt", ".f64.u64 D,A") \
  X("cvt.rn.f16.s64 hd,A") SINCE_90(X("cvt.rn.bf16.u64 hd,A"))

#define FLOAT_CASES(X) \
  ROUNDINGS(X, "add", ".f32 d,a,b") ROUNDINGS(X, "mul", ".f32 d,a,b") ROUNDINGS(X, "fma", ".f32 d,a,b,c") \
  ROUNDINGS(X, "add", ".ftz.f32 d,a,b") ROUNDINGS(X, "mul", ".ftz.f32 d,a,b") ROUNDINGS(X, "fma", ".ftz.f32 d,a,b,c") \
  X("add.sat.f32 d,a,b") X("mul.sat.f32 d,a,b") X("fma.rn.sat.f32 d,a,b,c") X("add.ftz.sat.f32 d,a,b") \
  X("sub.f32 d,a,b") X("add.f32 d,a,0f3fc00000") X("abs.f32 t,a; neg.f32 t,t; fma.rn.f32 d,t,b,c") X("neg.f32 d,a") \
  X("abs.ftz.f32 d,a") X("mul.ftz.f32 t,a,0f3f000000; mul.ftz.f32 d,t,c") \
  X("mul.ftz.f32 t,a,0f40800000; mul.ftz.f32 d,t,c") X("mul.ftz.f32 t,b,c; mul.ftz.f32 d,t,0f3e800000") \
  X("mul.ftz.f32 t,a,c; mul.ftz.f32 d,t,0f41000000") \
  X("and.b32 t,a,0x80000003; or.b32 t,t,0x00800000; and.b32 d,b,7; sub.u32 d,0x3f800000,d; mul.rn.ftz.f32 d,d,t") \
  X("and.b32 t,a,0x80000003; or.b32 t,t,0x00800000; and.b32 d,b,7; sub.u32 d,0x3f800000,d; mul.rp.ftz.f32 d,d,t") \
  X("add.ftz.f32 t,c,c; mul.ftz.f32 d,t,a") X("neg.ftz.f32 t,a; abs.ftz.f32 d,b; selp.f32 d,t,d,p") \
  X("mul.f32 t,b,0f40000000; mul.f32 d,t,c") X("copysign.f32 d,a,b") ROUNDINGS(X, "div", ".f32 d,a,b") \
  X("div.rn.ftz.f32 d,a,b") ROUNDINGS(X, "rcp", ".f32 d,a") ROUNDINGS(X, "sqrt", ".f32 d,a") X("min.f32 d,a,b") \
  X("max.f32 d,a,b") X("min.ftz.f32 d,a,b") X("max.NaN.f32 d,a,b") SINCE_86(X("min.xorsign.abs.f32 d,a,b")) \
  SINCE_86(X("max.NaN.xorsign.abs.f32 d,a,b")) X("abs.f32 t,a; max.f32 d,t,b") FLOAT_ORDERS(X, "setp", ".f32 q,a,b") \
  X("setp.eq.ftz.f32 q,a,b") FLOAT_ORDERS(X, "setp", ".or.f32 q,a,c,p") \
  FLOAT_ORDERS(X, "setp", ".and.ftz.f32 q,b,c,p") X("setp.gtu.xor.f32 q,a,b,p") X("set.lt.f32.f32 d,a,b") \
  X("set.geu.u32.f32 d,a,b") X("set.ne.ftz.f32.f32 d,a,b") X("selp.f32 d,a,b,p") X("neg.f32 t,a; selp.f32 d,t,b,p") \
  X("slct.ftz.f32.f32 d,a,b,c") X("testp.subnormal.f32 q,a") X("testp.finite.f32 q,a") X("cvt.sat.f32.f32 d,a") \
  TO_INTEGER(X, ".f32.f32 d,a") TO_INTEGER(X, ".ftz.f32.f32 d,a") TO_INTEGER(X, ".s32.f32 d,a") \
  TO_INTEGER(X, ".u32.f32 d,a") TO_INTEGER(X, ".ftz.s32.f32 d,a") TO_INTEGER(X, ".s64.f32 D,a") \
  TO_INTEGER(X, ".u64.f32 D,a") SIGNS(X, "cvt.rni", "16.f32 hd,a") SIGNS(X, "cvt.rzi", "8.f32 d,a") \
  SIGNS(X, "cvt.rni.sat", "8.f32 d,a") X("cvt.rzi.s32.f32 t,c; cvt.rzi.s32.f32 d,b; cvt.pack.sat.u8.s32.b32 d,t,d,a") \
  X("cvt.rmi.s32.f32 t,c; cvt.rmi.s32.f32 d,a; cvt.pack.sat.s8.s32.b32 d,t,d,b") X("cvt.rm.ftz.f16.f32 hd,a") \
  X("cvt.rni.s32.f32 t,a; cvt.rni.s32.f32 d,b; cvt.pack.sat.s8.s32.b32 d,t,d,c") X("cvt.f64.f32 D,a") \
  X("cvt.ftz.f64.f32 D,a") ROUNDINGS(X, "cvt", ".f16.f32 hd,a") ROUNDINGS(X, "cvt", ".bf16.f32 hd,a") \
  X("cvt.rn.f16x2.f32 d,a,b") X("cvt.rz.f16x2.f32 d,a,b") X("cvt.rn.relu.f16x2.f32 d,a,b") \
  X("cvt.rn.satfinite.f16x2.f32 d,a,b") X("cvt.rn.bf16x2.f32 d,a,b") X("cvt.rz.relu.bf16x2.f32 d,a,b") \
  X("cvt.rn.satfinite.bf16x2.f32 d,a,b") X("cvt.rn.sat.f16.f32 hd,a") X("cvt.rna.tf32.f32 d,a") \
  SINCE_90(X("cvt.rn.tf32.f32 d,a")) SINCE_90(X("cvt.rz.relu.tf32.f32 d,a")) \
  SINCE_89(X("cvt.rn.satfinite.e4m3x2.f32 hd,a,b")) SINCE_89(X("cvt.rn.satfinite.e5m2x2.f32 hd,a,b")) \
  SINCE_89(X("cvt.rn.satfinite.relu.e4m3x2.f32 hd,a,b")) \
  SINCE_89(X("cvt.rn.satfinite.e4m3x2.f32 hd,a,c; cvt.rn.satfinite.e4m3x2.f32 ht,b,c; mov.b32 d,{hd,ht}"))

#define DOUBLE_CASES(X) \
  ROUNDINGS(X, "add", ".f64 D,A,B") ROUNDINGS(X, "mul", ".f64 D,A,B") ROUNDINGS(X, "fma", ".f64 D,A,B,C") \
  X("sub.f64 D,A,B") X("add.f64 D,A,0d3ff8000000000000") X("mul.f64 D,A,0d3ff8000000000123") X("neg.f64 D,A") \
  X("abs.f64 D,A") X("neg.f64 T,C; fma.rn.f64 D,A,B,T") ROUNDINGS(X, "div", ".f64 D,A,B") \
  ROUNDINGS(X, "rcp", ".f64 D,A") ROUNDINGS(X, "sqrt", ".f64 D,A") X("min.f64 D,A,B") X("max.f64 D,A,B") \
  FLOAT_ORDERS(X, "setp", ".f64 q,A,B") FLOAT_ORDERS(X, "setp", ".or.f64 q,A,C,p") X("setp.lt.xor.f64 q,A,B,p") \
  TO_INTEGER(X, ".f64.f64 D,A") TO_INTEGER(X, ".s32.f64 d,A") TO_INTEGER(X, ".u32.f64 d,A") \
  TO_INTEGER(X, ".s64.f64 D,A") TO_INTEGER(X, ".u64.f64 D,A") X("cvt.rzi.s16.f64 hd,A") \
  ROUNDINGS(X, "cvt", ".f32.f64 d,A") X("cvt.rn.ftz.f32.f64 d,A") ROUNDINGS(X, "cvt", ".f16.f64 hd,A") \
  SINCE_90(X("cvt.rn.bf16.f64 hd,A")) X("cvt.sat.f64.f64 D,A")

// Before sm_90, bfloats lack the cases that go to Y.
#define SIXTEEN_BIT_CASES(X, Y, type) \
  Y("add.rn." type "x2 d,a,b") Y("sub.rn." type "x2 d,a,b") Y("mul.rn." type "x2 d,a,b") \
  X("fma.rn." type "x2 d,a,b,c") X("fma.rn.relu." type "x2 d,a,b,c") Y("add.rn." type " hd,ha,hb") \
  Y("mul.rn." type " hd,ha,hb") X("fma.rn." type " hd,ha,hb,hc") X("mov.b32 {hd,ht},a; fma.rn." type " hd,ht,hb,hc") \
  X("neg." type "x2 d,a") X("abs." type "x2 d,a") Y("mov.b32 t,0x3c00c100; add.rn." type "x2 d,a,t") \
  X("mov.b32 t,0x3f80c100; fma.rn." type "x2 d,a,t,c") X("min." type "x2 d,a,b") X("max." type "x2 d,a,b") \
  X("max.NaN." type "x2 d,a,b") SINCE_86(X("min.xorsign.abs." type "x2 d,a,b")) X("min." type " hd,ha,hb") \
  X("max." type "x2 t,a,c; max." type "x2 d,t,b") FLOAT_ORDERS(Y, "setp", "." type " q,ha,hb") \
  Y("setp.lt.or." type "x2 r|q,a,b,p; selp.b32 d,1,2,r") Y("setp.eq." type "x2 r|q,a,b; and.pred q,q,r") \
  FLOAT_ORDERS(Y, "setp", ".or." type " q,ha,hc,p") Y("set.gt." type "x2." type "x2 d,a,b") \
  Y("set.leu.u32." type "x2 d,a,b") X("cvt.f32." type " d,ha") X("mov.b32 {hd,ht},a; cvt.f32." type " d,ht") \
  Y("cvt.f64." type " D,ha") TO_INTEGER(Y, ".s32." type " d,ha") TO_INTEGER(Y, "." type "." type " hd,ha") \
  Y("cvt.rzi.u16." type " hd,ha") Y("cvt.rni.s64." type " D,ha")

#define HALF_CASES(X) \
  SIXTEEN_BIT_CASES(X, X, "f16") X("add.ftz.f16x2 d,a,b") X("mul.sat.f16x2 d,a,b") X("mul.ftz.f16x2 d,a,c") \
  X("mul.ftz.sat.f16 hd,hb,hc") \
  X("and.b32 t,a,0x80038003; or.b32 t,t,0x04000400; and.b32 d,b,0x70007; sub.u32 d,0x3c003c00,d; mul.ftz.f16x2 d,d,t") \
  X("fma.rn.ftz.sat.f16x2 d,a,b,c") X("min.ftz.f16x2 d,a,b") X("setp.eq.ftz.f16 q,ha,hb") \
  SINCE_89(X("cvt.rn.satfinite.e4m3x2.f16x2 hd,a")) SINCE_89(X("cvt.rn.satfinite.e5m2x2.f16x2 hd,a")) \
  SINCE_89(X("cvt.rn.f16x2.e4m3x2 d,hc")) SINCE_89(X("cvt.rn.f16x2.e5m2x2 d,hc")) \
  SINCE_89(X("cvt.rn.relu.f16x2.e4m3x2 d,ha")) SINCE_89(X("mov.b32 {hd,ht},a; cvt.rn.f16x2.e4m3x2 d,ht")) \
  SINCE_90(X("cvt.rn.bf16.f16 hd,ha"))

#define BFLOAT_CASES(X) SIXTEEN_BIT_CASES(X, X_SINCE_90(X), "bf16") SINCE_90(X("cvt.rn.f16.bf16 hd,ha"))

// Each leaves a float in d. The bounds after it are twice those of the PTX manual, since either side may use them up.
#define APPROXIMATE_CASES(X) \
  X("rcp.approx.f32 d,a", 3e-45, 0x1p-22) X("rcp.approx.ftz.f32 d,a", 0, 0x1p-22) X("sqrt.approx.f32 d,a", 0, 0x1p-22) \
  X("sqrt.approx.ftz.f32 d,a", 0, 0x1p-22) X("rsqrt.approx.f32 d,a", 0, 0x1p-21) \
  X("rsqrt.approx.ftz.f32 d,a", 0, 0x1p-21) X("ex2.approx.f32 d,a", 3e-45, 0x1p-21) \
  X("ex2.approx.ftz.f32 d,a", 0, 0x1p-21) X("lg2.approx.f32 d,a", 0x1p-21, 0x1p-21) \
  X("lg2.approx.ftz.f32 d,a", 0x1p-21, 0x1p-21) X("tanh.approx.f32 d,a", 0, 0x1p-10) \
  X("div.full.f32 d,c,a", 3e-45, 0x1p-21) X("div.approx.ftz.f32 d,c,a", 0, 0x1p-21) \
  X("cvt.sat.f32.f32 t,a; mul.f32 t,t,0f40400000; sin.approx.f32 d,t", 0x1p-19, 0) \
  X("cvt.sat.f32.f32 t,a; mul.f32 t,t,0fc0400000; cos.approx.f32 d,t", 0x1p-19, 0) \
  X("cvt.rn.f16.f32 ht,a; ex2.approx.f16 ht,ht; cvt.f32.f16 d,ht", 0x1p-24, 0x1p-9) \
  X("cvt.rn.f16x2.f32 t,a,c; tanh.approx.f16x2 t,t; mov.b32 {hd,ht},t; mov.b16 hd,0; cvt.f32.f16 d,ht", 0x1p-10, 0) \
  SINCE_90(X("cvt.rn.bf16.f32 ht,a; ex2.approx.ftz.bf16 ht,ht; cvt.f32.bf16 d,ht", 0, 0x1p-6)) \
  SINCE_90(X("cvt.rn.bf16.f32 ht,a; tanh.approx.bf16 ht,ht; cvt.f32.bf16 d,ht", 0x1p-7, 0)) \
  X("cvt.f64.f32 T,a; rcp.approx.ftz.f64 T,T; cvt.rn.f32.f64 d,T", 3e-45, 0x1p-18) \
  X("cvt.f64.f32 T,a; rsqrt.approx.ftz.f64 T,T; cvt.rn.f32.f64 d,T", 0, 0x1p-18)

#define RUN(code) {                                                                                     \
    u64 result;                                                                                         \
    asm volatile("{.reg .b64 A,B,C,D,T; .reg .b32 a,b,c,d,t; .reg .b16 ha,hb,hc,hd,ht; .reg .pred p,q,r;" \
                 "mov.b64 A,%1; mov.b64 B,%2; mov.b64 C,%3; cvt.u32.u64 a,A; cvt.u32.u64 b,B; cvt.u32.u64 c,C;" \
                 "cvt.u16.u32 ha,a; cvt.u16.u32 hb,b; cvt.u16.u32 hc,c; setp.ne.u32 p,%4,0;"            \
                 "mov.b64 D,0; mov.b32 d,0; mov.b16 hd,0; setp.ne.u32 q,0,0;" code ";"                  \
                 "selp.b16 ht,1,0,q; mov.b32 t,{hd,ht}; mov.b64 T,{d,t}; xor.b64 %0,D,T;}"              \
                 : "=l"(result) : "l"(in.a), "l"(in.b), "l"(in.c), "r"(in.p));                          \
    *out = result;                                                                                      \
    out += threads;                                                                                     \
  }
#define RUN_NEAR(code, absolute, relative) RUN(code)
#define NAME(code) code,
#define BOUNDS(code, absolute, relative) {code, absolute, relative},
#define KERNEL(name, cases)                                          \
  extern "C" __global__ void name(const Operands* all, u64* out) {   \
    const Operands in = all[blockIdx.x * blockDim.x + threadIdx.x];  \
    out += blockIdx.x * blockDim.x + threadIdx.x;                    \
    cases                                                            \
  }
// clang-format on

constexpr int threads = 2048;

struct Operands {
  u64 a, b, c;
  u32 p;
};

KERNEL(integers, INTEGER_CASES(RUN))
KERNEL(longs, LONG_CASES(RUN))
KERNEL(floats, FLOAT_CASES(RUN))
KERNEL(doubles, DOUBLE_CASES(RUN))
KERNEL(halves, HALF_CASES(RUN))
KERNEL(bfloats, BFLOAT_CASES(RUN))
KERNEL(approximations, APPROXIMATE_CASES(RUN_NEAR))

constexpr int uniform_results = 26;

/// The compiler puts arithmetic on parameters and CTA numbers on the uniform datapath.
extern "C" __global__ void uniforms(u64 a, long long b, u32 c, int d, float x, float y, u8 byte, u64* out) {
  const u32 e = blockIdx.x * 0x9e3779b9 + c;
  const u64 f = a * e + b;
  const int g = static_cast<int>(e);
  u32 field = 0, halves = 0;
  asm("bmsk.clamp.b32 %0,%1,%2;" : "=r"(field) : "r"(blockIdx.x), "r"(e % 32));
  asm("cvt.rn.f16x2.f32 %0,%1,%2;" : "=r"(halves) : "f"(x), "f"(y));
  const u64 values[uniform_results] = {f,
                                       f - b,
                                       f << (e & 63),
                                       static_cast<u64>(b >> (e & 63)),
                                       f >> (e & 63),
                                       f + (a << 3),
                                       static_cast<u64>(static_cast<long long>(d) * g + b),
                                       e < c ? a : f,
                                       static_cast<long long>(f) < b ? c : e,
                                       (g > d ? c : e) + 1,
                                       (g < d || e >= c ? 5 : e) + 2,
                                       ((e % 2 == 0) != (g < d) ? c : e) + 3,
                                       (e == c || f > a ? byte : e) + 4,
                                       __brev(e),
                                       static_cast<u64>(__popc(e) + __clz(e)),
                                       __byte_perm(e, c, d),
                                       (e & c) ^ ~d,
                                       __umulhi(e, c),
                                       static_cast<u64>(static_cast<int>(e << 20) >> 20),
                                       static_cast<u32>((static_cast<int>(e << 9) >> 9) + d),
                                       (e >> 7) + c,
                                       static_cast<u32>(g / 32),
                                       __funnelshift_r(e, c, e),
                                       field + c,
                                       halves + c,
                                       e * byte};
  out += (blockIdx.x * blockDim.x + threadIdx.x) * uniform_results;
  for (const u64 value : values) *out++ = value ^ threadIdx.x;
}

struct Format {
  int bits;
  /// 0 for integers.
  int mantissa;
};

std::vector<u64> edges_of(Format format) {
  const u64 sign = 1ULL << (format.bits - 1);
  const u64 all = sign | (sign - 1);
  if (format.mantissa == 0) {
    return {0,        1,         2,          3,          7,          8,          31,      32,
            33,       63,        64,         65,         127,        128,        255,     256,
            0x7fff,   0x8000,    0xffff,     all,        all - 1,    all - 31,   sign,    sign - 1,
            sign + 1, 0x1000001, 0xffffffff, 0x80000000, 0x80008000, 0x7f80ff01, all / 3, all - 0x7fff};
  }
  const u64 normal = 1ULL << format.mantissa;
  const u64 infinity = sign - normal;
  const u64 one = (infinity >> 1) & infinity;
  std::vector<u64> edges{0,
                         1,
                         normal - 1,
                         normal,
                         one - normal,
                         one - 1,
                         one,
                         one + 1,
                         one + normal / 2,
                         one + normal + normal / 4,
                         std::min(one + 15 * normal + normal - 1, infinity - 2),
                         std::min(one + 31 * normal, infinity - normal),
                         infinity - 1,
                         infinity,
                         infinity + 5,
                         infinity + normal / 2 + 9};
  for (std::size_t n = 0, count = edges.size(); n < count; ++n) edges.push_back(edges[n] | sign);
  return edges;
}

/// Every pair of edge cases comes first. Then come random bits, and numbers near enough to 1 to cancel and to tie.
std::vector<Operands> operands_of(Format format) {
  const std::vector<u64> edges = edges_of(format);
  std::mt19937_64 random(format.bits + format.mantissa);
  const auto any = [&]() -> u64 {
    u64 bits = random() >> (64 - format.bits);
    const u64 kind = random() % 8;
    if (kind == 0) return edges[random() % edges.size()];
    if (format.mantissa == 0) return kind < 4 ? bits >> random() % format.bits : bits;
    if (kind < 3) return bits;
    if (kind < 5) bits &= ~0ULL << random() % format.mantissa;
    const u64 exponent = edges[6] + (static_cast<u64>(static_cast<int>(random() % 28) - 14) << format.mantissa);
    return (bits & ~edges[13]) | exponent;
  };
  const auto fill = [&](u64 low) { return format.bits == 16 ? low | any() << 16 : low; };
  std::vector<Operands> all(threads);
  for (std::size_t n = 0; n < all.size(); ++n) {
    const bool edge = n < edges.size() * edges.size();
    all[n].a = fill(edge ? edges[n / edges.size()] : any());
    all[n].b = fill(edge ? edges[n % edges.size()] : any());
    all[n].c = fill(edge && n % 3 != 0 ? edges[random() % edges.size()] : any());
    all[n].p = random() % 2;
  }
  return all;
}

using Kernel = void (*)(const Operands*, u64*);

std::vector<u64> results_of(Kernel kernel, const std::vector<Operands>& operands, std::size_t cases) {
  const Buffer<Operands> in(operands);
  const Buffer<u64> out(cases * threads);
  kernel<<<threads / 128, 128>>>(in, out);
  dump("operands", operands.data(), operands.size() * sizeof(Operands));
  return out.read();
}

void run(Kernel kernel, Format format, const std::vector<const char*>& cases) {
  const std::vector<u64> results = results_of(kernel, operands_of(format), cases.size());
  for (std::size_t n = 0; n < cases.size(); ++n) report(cases[n], &results[n * threads], threads * sizeof(u64));
}

void run_approximations() {
  struct Case {
    const char* code;
    double absolute, relative;
  };
  const std::vector<Case> cases{APPROXIMATE_CASES(BOUNDS)};
  const std::vector<u64> results = results_of(approximations, operands_of({32, 23}), cases.size());
  for (std::size_t n = 0; n < cases.size(); ++n) {
    std::vector<double> values;
    for (std::size_t thread = 0; thread < threads; thread += 32) {
      float value = 0;
      std::memcpy(&value, &results[n * threads + thread], sizeof value);
      values.push_back(value);
    }
    report_near(cases[n].code, cases[n].absolute, cases[n].relative, values);
    dump(cases[n].code, &results[n * threads], threads * sizeof(u64));
  }
}

int main() {
  run(integers, {32, 0}, {INTEGER_CASES(NAME)});
  run(longs, {64, 0}, {LONG_CASES(NAME)});
  run(floats, {32, 23}, {FLOAT_CASES(NAME)});
  run(doubles, {64, 52}, {DOUBLE_CASES(NAME)});
  run(halves, {16, 10}, {HALF_CASES(NAME)});
  run(bfloats, {16, 7}, {BFLOAT_CASES(NAME)});
  run_approximations();

  const Buffer<u64> out(64 * 32 * uniform_results);
  uniforms<<<64, 32>>>(0x89abcdef01234567, -0x123456789abcd, 0x80000123, -0x4321, 0.1F, -70000.F, 200, out);
  report("the uniform datapath", out.read());
}
