package main

import (
	"fmt"
	"strings"
)

const chartPath = "docs/performance.svg"

// drawChart returns an SVG bar chart of the ratios of results, which must be in descending order.
func drawChart(results []result) string {
	const labelWidth, barWidth, rowHeight, margin = 130, 420, 26, 40
	scale := barWidth / max(results[0].ratio(), 2)
	height := 2*margin + rowHeight*len(results)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="%d" font-family="sans-serif" font-size="14">`+"\n", height)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	fmt.Fprintf(&svg, `<text x="%d" y="24" font-weight="bold">Times as fast as the fastest peer</text>`+"\n", labelWidth)
	for i, r := range results {
		y, width := margin+i*rowHeight, r.ratio()*scale
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y+15, r.job)
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="20" fill="#2f6fb0"/>`, labelWidth, y, width)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1f × %s</text>`+"\n", labelWidth+width+6, y+15, r.ratio(), r.rival.name)
	}
	fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#222" stroke-dasharray="4"/>`, labelWidth+scale, margin-4, height-margin)
	fmt.Fprintf(&svg, `<text x="%.0f" y="%d" text-anchor="middle">as fast as the peer</text>`+"\n</svg>\n", labelWidth+scale, height-margin+18)
	return svg.String()
}
