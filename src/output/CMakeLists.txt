warpstack_part(output USES warpstack_findings)
