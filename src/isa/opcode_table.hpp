#pragma once

/// What each opcode is, from Kepler to Blackwell. The model, the tracer and live emulation all read this one table.
///
/// A row has an `OpClass`, a `MemorySpace`, which operands are `Results`, a set of `Trait`s, and the mnemonics that
/// share them all. To add an opcode, put its mnemonic in a row.
// clang-format off
#define WARPSTACK_OPCODES(X)                                                                                           \
  X(unknown,          none,    usual,      plain,            unknown)                                                  \
  X(unknown,          none,    predicates, plain,            unknown_comparison)                                       \
  X(unknown,          none,    usual,      plain,            unknown_warpgroup_mma)                                    \
  X(nop,              none,    usual,      plain,            NOP, PMTRIG, RPCMOV, NANOTRAP, IDE, SAM, RAM, TEXDEPBAR)  \
  X(nop,              none,    none,       plain,            SETCTAID, USETSHMSZ)                                      \
  X(nop,              none,    first,      plain,            LEPC)                                                     \
  X(nop,              none,    none,       ends_block,       YIELD)                                                    \
  X(nop,              none,    usual,      ends_block,       ENDCOLLECTIVE, BPT)                                       \
  /* Arithmetic */                                                                                                     \
  X(fp32,             none,    usual,      one_flop,         FADD, FADD32I, FMUL, FMUL32I)                             \
  X(fp32,             none,    usual,      two_flops,        FFMA, FFMA32I)                                            \
  X(fp32,             none,    usual,      plain,            FSWZADD, FSWZ, RRO)                                       \
  X(fp32,             none,    usual,      one_flop,         FHADD)                                                    \
  X(fp32,             none,    usual,      two_flops,        FHFMA)                                                    \
  X(fp32,             none,    usual,      one_flop | two_floats, FADD2, FMUL2)                                        \
  X(fp32,             none,    usual,      two_flops | two_floats, FFMA2)                                              \
  X(fp16,             none,    usual,      one_flop,         HADD2, HADD2_32I, HMUL2, HMUL2_32I)                       \
  X(fp16,             none,    usual,      two_flops,        HFMA2, HFMA2_32I)                                         \
  X(fp16,             none,    usual,      plain,            HSET2)                                                    \
  X(fp16,             none,    predicates, plain,            HSETP2)                                                   \
  X(fp64,             none,    usual,      one_flop,         DADD, DMUL)                                               \
  X(fp64,             none,    usual,      two_flops,        DFMA)                                                     \
  X(fp64,             none,    usual,      plain,            DSET, DMNMX, CLMAD)                                       \
  X(fp64,             none,    predicates, plain,            DSETP)                                                    \
  X(integer,          none,    usual,      plain,            IADD, IADD3, IADD32I, ISUB, ISAD, ISCADD, ISCADD32I, LEA, \
    IABS, IMNMX, VIMNMX, VIMNMX3, VIADDMNMX, ISET, ICMP, LOP, LOP3, LOP32I, PLOP3, PSET, CSET, SHF, SHL, SHR, SEL,     \
    FSEL, MOV, MOV32I, PRMT, SGXT, BMSK, BFE, BFI, CS2R, VOTE, ELECT, FMNMX, HMNMX2, FSET, FCMP, I2FP, F2FP, F2IP,     \
    I2I, I2IP, VABSDIFF, VABSDIFF2, VABSDIFF4, VADD, VADD2, VADD4, VMNMX, VMNMX2, VMNMX4, VHMNMX, VSET, VSET2, VSET4,  \
    VSHL, VSHR, VOTE_VTG, CSMTEST, SUBFM, SUCLAMP, SUEAU, GATHER, SCATTER, GENMETADATA, SPMETADATA)                    \
  X(integer,          none,    usual,      plain,            FMNMX3)                                                   \
  X(integer,          none,    predicates, plain,            ISETP, FSETP, PSETP, CSETP, VSETP)                        \
  X(integer,          none,    first,      plain,            P2R)                                                      \
  X(integer,          none,    none,       plain,            R2P)                                                      \
  X(integer_multiply, none,    usual,      plain,            IMAD, IMAD32I, IMADSP, IMUL, IMUL32I, XMAD, IDP, IDP4A,   \
    VIADD, VMAD)                                                                                                       \
  X(special_function, none,    usual,      variable_latency, MUFU, POPC, FLO, BREV)                                    \
  X(special_function, none,    predicates, variable_latency, FCHK)                                                     \
  X(conversion,       none,    usual,      variable_latency, F2F, F2I, I2F, FRND)                                      \
  /* The uniform datapath, special registers, and exchanges between lanes */                                           \
  X(uniform,          none,    usual,      plain,            UBMSK, UBREV, UCLEA, UF2FP, UFLO, UIADD3, UIMAD, ULEA,    \
    ULOP, ULOP3, ULOP32I, UMOV, UMOV32I, UPLOP3, UPOPC, UPRMT, USEL, USGXT, USHF, USHL, USHR, VOTEU, UCGABAR_GET,      \
    UCGABAR_SET)                                                                                                       \
  X(uniform,          none,    usual,      plain,            UFADD, UFMUL, UFFMA, UFMNMX, UFSEL, UFSET, UFRND, UF2F,   \
    UF2I, UF2IP, UI2F, UI2FP, UI2I, UI2IP, UIABS, UIMNMX, UVIADD, UVIMNMX, CS2UR)                                      \
  X(uniform,          none,    predicates, plain,            UFSETP)                                                   \
  X(uniform,          none,    predicates, plain,            UISETP, UPSETP)                                           \
  X(uniform,          none,    first,      plain,            UP2UR, ULEPC)                                             \
  X(uniform,          none,    none,       plain,            UR2UP)                                                    \
  X(to_uniform,       none,    usual,      plain,            R2UR)                                                     \
  X(special_register, none,    usual,      variable_latency, S2R, S2UR, B2R, GETLMEMBASE, GETCRSPTR, SETCRSPTR, QSPC,  \
    AL2P, ALD, AST, IPA, ISBERD, ISBEWR, LDTRAM, OUT, PIXLD)                                                           \
  X(special_register, none,    none,       variable_latency, R2B, SETLMEMBASE)                                         \
  X(warp_reduce,      none,    usual,      variable_latency, REDUX, MATCH)                                             \
  X(to_uniform,       none,    usual,      plain,            CREDUX)                                                   \
  X(shuffle,          none,    usual,      variable_latency, SHFL, MOVM)                                               \
  /* Tensor cores */                                                                                                   \
  X(mma,              none,    usual,      plain,            HMMA, IMMA, BMMA, QMMA, OMMA)                             \
  X(mma,              none,    usual,      variable_latency, DMMA)                                                     \
  X(warpgroup_mma,    none,    usual,      plain,            HGMMA, QGMMA, IGMMA, BGMMA)                               \
  X(warpgroup_arrive, none,    usual,      plain,            WARPGROUP, WARPGROUPSET)                                  \
  X(tcgen_mma,        none,    none,       asynchronous | tensor_memory, UTCHMMA, UTCQMMA, UTCIMMA, UTCOMMA)           \
  X(tcgen_copy,       none,    none,       asynchronous | tensor_memory, UTCCP, UTCSHIFT)                              \
  X(tcgen_commit,     none,    none,       asynchronous | tensor_memory, UTCBAR)                                       \
  X(tcgen_allocation, none,    usual,      asynchronous | tensor_memory, UTCATOMSWS)                                   \
  X(tcgen_load,       none,    first,      variable_latency | tensor_memory, LDTM)                                     \
  X(tcgen_store,      none,    none,       variable_latency | tensor_memory, STTM)                                     \
  X(nop,              none,    none,       plain,            UVIRTCOUNT, ACQSHMINIT)                                   \
  /* Control flow and synchronisation */                                                                               \
  X(branch,           none,    none,       ends_block,       BRA, BRX, BRXU, JMP, JMX, JMXU, CALL, CAL, JCAL, RET,     \
    BRK, CONT, SYNC, RTT, LONGJMP)                                                                                     \
  X(convergence,      none,    first,      plain,            BSSY, BMOV)                                               \
  X(convergence,      none,    none,       ends_block,       BSYNC, BREAK, WARPSYNC)                                   \
  X(convergence,      none,    usual,      ends_block,       SSY, PBK, PCNT, PRET, PEXIT, PLONGJMP)                    \
  X(exit,             none,    none,       ends_block,       EXIT, KILL, KIL)                                          \
  X(sleep,            none,    none,       ends_block,       NANOSLEEP)                                                \
  X(barrier,          none,    none,       ends_block | variable_latency,        BAR)                                  \
  X(fence,            none,    usual,      plain,            MEMBAR, FENCE, ERRBAR, CGAERRBAR, CCTL, CCTLL, CCTLT)     \
  /* Memory */                                                                                                         \
  X(uniform_constant, none,    usual,      plain,            ULDC)                                                     \
  X(uniform_constant, none,    usual,      variable_latency, LDCU)                                                     \
  X(constant_load,    none,    usual,      variable_latency, LDC)                                                      \
  X(texture,          none,    two,        variable_latency, TEX, TEXS, TLD, TLDS, TLD4, TLD4S, TMML, TXD, TXQ, TXA)   \
  X(texture,          none,    usual,      variable_latency, SULD, SUST, SUATOM, SURED, SUQUERY, SULDGA, SUSTGA,       \
    FOOTPRINT)                                                                                                         \
  X(load,             global,  usual,      variable_latency, LDG, LDGMC)                                               \
  X(load,             local,   usual,      variable_latency, LDL)                                                      \
  X(load,             shared,  usual,      variable_latency, LDS, LDSM, LDSLK)                                         \
  X(load,             generic, usual,      variable_latency, LD, LDU, LDLK)                                            \
  X(store,            global,  usual,      variable_latency, STG)                                                      \
  X(store,            local,   usual,      variable_latency, STL)                                                      \
  X(store,            shared,  usual,      variable_latency, STS, STSM, STSCUL, STSUL)                                 \
  X(store,            generic, usual,      variable_latency, ST, STUL)                                                 \
  X(atomic,           global,  usual,      variable_latency, ATOMG)                                                    \
  X(atomic,           shared,  usual,      variable_latency, ATOMS)                                                    \
  X(atomic,           generic, usual,      variable_latency, ATOM)                                                     \
  X(atomic,           global,  usual,      variable_latency | reduction,         RED, REDG)                            \
  X(async_copy,       global,  usual,      variable_latency, LDGSTS)                                                   \
  X(async_commit,     none,    usual,      plain,            LDGDEPBAR)                                                \
  X(async_wait,       none,    usual,      plain,            DEPBAR)                                                   \
  /* TMA, mbarriers and clusters */                                                                                    \
  X(tma_copy,         none,    usual,      asynchronous | tensor_copy,             UTMALDG, UTMASTG)                   \
  X(tma_copy,         none,    usual,      asynchronous | tensor_copy | reduction, UTMAREDG)                           \
  X(tma_copy,         none,    usual,      asynchronous | tensor_copy | prefetch,  UTMAPF)                             \
  X(tma_copy,         none,    usual,      asynchronous | bulk_copy,               UBLKCP)                             \
  X(tma_copy,         none,    usual,      asynchronous | bulk_copy | reduction,   UBLKRED)                            \
  X(tma_copy,         none,    usual,      asynchronous | bulk_copy | prefetch,    UBLKPF)                             \
  X(tma_commit,       none,    usual,      asynchronous,                           UTMACMDFLUSH)                       \
  X(tma_control,      none,    usual,      asynchronous,                           UTMACCTL)                           \
  X(mbarrier,         none,    usual,      asynchronous | variable_latency,        SYNCS)                              \
  X(async_arrive,     none,    usual,      asynchronous,                           ARRIVES)                            \
  X(remote_store,     none,    usual,      asynchronous | variable_latency,        STAS, REDAS)                        \
  X(launch_control,   none,    none,       asynchronous,     UGETNEXTWORKID)                                           \
  X(shared_fill,      none,    none,       asynchronous,     UMEMSETS)                                                 \
  X(cluster_barrier,  none,    usual,      asynchronous | ends_block,              UCGABAR_ARV, UCGABAR_WAIT)          \
  X(register_change,  none,    usual,      asynchronous,                           USETMAXREG)                         \
  X(dependent_launch, none,    usual,      asynchronous,                           PREEXIT, ACQBULK)

/// The modifiers that some code asks about. One that starts with a digit has an underscore before it.
#define WARPSTACK_MODIFIERS(X)                                                                                         \
  X(/* Sizes and types */   _2, _4, _32, _64, _128, U4, S4, U8, S8, U16, S16, U32, U64, S64, F16, BF16, TF32, F32,     \
                            F64, F16x2, BF16x2, F32x2, F32x4, SP,                                                      \
    /* Arithmetic */        WIDE, HI, MOV, IADD, SHL, L, AND, EQ, NE, LT, LE, GT, GE,                                  \
    /* Memory */            E, STRONG, GPU, GL, SYS, CG, CV, BYPASS, IV, IVALL, ADD, INC, POPC, CAS, CAST,             \
    /* Control flow */      REL, ABS, DIV, CONV, ANY, COLLECTIVE,                                                      \
    /* Barriers */          ARV, RED, DEPBAR, SYNCS, EXCH, CCTL, PHASECHK, TRYWAIT, DEALLOC, TRY_ALLOC,                \
    /* Mbarrier arrivals */ ARRIVE, OPTOUT, A1T0, ART0, A0TR, A0TX, A0T1, ARVCNT, TRANSCNT,                            \
    /* TMA */               G, S, _2D, _3D, _4D, _5D, MULTICAST, IM2COL, PF, GATHER4, SCATTER4,                        \
    /* Blackwell */         _256, _2CTA, SF, FIND_AND_SET, BROADCAST, MT1616, M832)
// clang-format on
