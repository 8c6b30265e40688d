# Usage: gnuplot -c studies/llm/plot.gp study.sweep/results.csv > plot.svg
# Draws the results of study.toml.
set terminal svg size 860,700 font "sans-serif,14" background "white"
set datafile separator ","
set datafile missing NaN
set datafile columnheaders
set logscale xy
set xrange [0.8:40]
set yrange [0.1:2000]
set xtics (1, 8, 32)
unset mxtics
unset mytics
set border 3
set tics nomirror
set grid ytics linecolor "#dddddd" linetype 1
set xlabel "Batch size"
set ylabel "Tokens per second"

array flashes = ["none", "4x-grade3.toml", "4x-grade2.toml", "4x-grade1.toml", "host-dram"]
array tiers = ["All in HBM", "Grade 3", "Grade 2", "Grade 1", "Host DRAM"]
array colours = ["#555555", "#0072b2", "#009e73", "#e69f00", "#d55e00"]
array models = ["dense-70b", "dense-70b", "moe-235b", "moe-235b"]
array places = ["*.weight", "*.kv_cache", "*.weight", "*.cold_experts.*"]
array parts = ["weights", "KV cache", "weights", "cold experts"]

is_on_line(panel, line) = strcol("label.model") eq models[panel] && strcol("flash") eq flashes[line] \
  && (line == 1 || strcol("place") eq places[panel])

set multiplot layout 2,2 margins 0.11, 0.98, 0.16, 0.93 spacing 0.12, 0.17
do for [panel = 1:4] {
  set title sprintf("%s: %s", models[panel], parts[panel])
  if (panel == 1) { set key at screen 0.5, 0.03 center vertical maxrows 1 samplen 2 } else { unset key }
  plot for [line = 1:5] ARG1 using "label.batch":(is_on_line(panel, line) ? column("tokens.per_s") : NaN) \
    with linespoints linewidth 2 pointtype 2 * line + 3 linecolor rgb colours[line] title tiers[line]
}
unset multiplot
