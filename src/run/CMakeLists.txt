warpstack_part(run USES warpstack_power USES_PRIVATELY third_party::xxhash third_party::zstd)
