package libraries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"datastash/internal/engine/monitor"
	"datastash/internal/engine/pipeline"
	"datastash/internal/engine/settings"
	"datastash/internal/engine/supervisor"
	"datastash/plugin"
)

// Both write a snapshot of one pipeline with 20 filters.
func BenchmarkPrometheus(b *testing.B) {
	status := supervisor.Status{ID: "main", Running: true, Counts: pipeline.Counts{Read: 1000, Written: 1000}}
	for i := range 20 {
		status.Plugins = append(status.Plugins, pipeline.Reading{Kind: plugin.KindFilter, Name: "mutate", ID: fmt.Sprint("mutate-", i), In: 1000, Out: 1000, Took: time.Second / 4})
	}
	server, err := monitor.Start(settings.Process{Port: "0"}, func() []supervisor.Status { return []supervisor.Status{status} })
	requireNoError(b, err)
	defer server.Close()
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	metrics.ExposeMetadata(true)

	scrape := func() string {
		response := httptest.NewRecorder()
		server.Handler.ServeHTTP(response, request)
		return response.Body.String()
	}
	scrapeWithLibrary := func() string {
		response := httptest.NewRecorder()
		newMetricSet(status).WritePrometheus(response)
		return response.Body.String()
	}
	requireEqual(b, listMetricLines(scrape()), listMetricLines(scrapeWithLibrary()))
	compareCPUTime(b, func() { scrape() }, func() { scrapeWithLibrary() })
}

func newMetricSet(status supervisor.Status) *metrics.Set {
	set, counts := metrics.NewSet(), status.Counts
	set.NewGauge(fmt.Sprintf("datastash_pipeline_up{pipeline=%q}", status.ID), nil).Set(1)
	for name, count := range map[string]int64{
		"rows_read": counts.Read, "rows_added": counts.Added, "rows_written": counts.Written, "rows_dropped": counts.Dropped,
		"rows_set_aside": counts.SetAside, "reloads": status.Reloads.Successes, "reload_failures": status.Reloads.Failures,
	} {
		set.NewCounter(fmt.Sprintf("datastash_%s_total{pipeline=%q}", name, status.ID)).AddInt64(count)
	}
	for _, reading := range status.Plugins {
		labels := fmt.Sprintf("{pipeline=%q,kind=%q,name=%q,id=%q}", status.ID, reading.Kind, reading.Name, reading.ID)
		set.NewCounter("datastash_plugin_events_in_total" + labels).AddInt64(reading.In)
		set.NewCounter("datastash_plugin_events_out_total" + labels).AddInt64(reading.Out)
		set.NewFloatCounter("datastash_plugin_seconds_total" + labels).Add(reading.Took.Seconds())
	}
	return set
}

// listMetricLines returns the sorted lines of text, without the library's empty HELP lines.
func listMetricLines(text string) []string {
	return slices.DeleteFunc(slices.Sorted(strings.Lines(text)), func(line string) bool { return strings.HasPrefix(line, "# HELP") })
}
