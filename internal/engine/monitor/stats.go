package monitor

import (
	"encoding/json"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"datastash/internal/engine/supervisor"
	"datastash/plugin"
)

type node struct {
	Host        string `json:"host"`
	Version     string `json:"version"`
	Address     string `json:"http_address"`
	ID          string `json:"id"`
	Name        string `json:"name"`
	EphemeralID string `json:"ephemeral_id"`
	Status      string `json:"status"`
	Pipeline    sizes  `json:"pipeline"`

	Process   *processStats            `json:"process,omitempty"`
	Events    *events                  `json:"events,omitempty"`
	Pipelines map[string]pipelineStats `json:"pipelines,omitempty"`
	Reloads   *reloads                 `json:"reloads,omitempty"`
}

type sizes struct {
	Workers   int `json:"workers"`
	BatchSize int `json:"batch_size"`
}

type processStats struct {
	Uptime int64 `json:"uptime_in_millis"`
	Mem    struct {
		Heap uint64 `json:"heap_used_in_bytes"`
	} `json:"mem"`
}

type events struct {
	In       int64 `json:"in"`
	Filtered int64 `json:"filtered"`
	Out      int64 `json:"out"`
	Dropped  int64 `json:"dropped"`
	SetAside int64 `json:"set_aside"`
	Millis   int64 `json:"duration_in_millis"`
}

func (e *events) add(s supervisor.Status) {
	c := s.Counts
	e.In, e.Filtered, e.Out = e.In+c.Read, e.Filtered+c.Written+c.SetAside, e.Out+c.Written
	e.Dropped, e.SetAside = e.Dropped+c.Dropped, e.SetAside+c.SetAside
	for _, p := range s.Plugins {
		e.Millis += p.Took.Milliseconds()
	}
}

type reloads struct {
	Successes   int64     `json:"successes"`
	Failures    int64     `json:"failures"`
	LastSuccess time.Time `json:"last_success_timestamp,omitzero"`
	LastFailure time.Time `json:"last_failure_timestamp,omitzero"`
}

type pipelineStats struct {
	sizes
	Running bool                     `json:"running"`
	Events  events                   `json:"events"`
	Plugins map[string][]pluginStats `json:"plugins"`
	Reloads reloads                  `json:"reloads"`
	Queue   struct {
		Type string `json:"type"`
	} `json:"queue"`
}

type pluginStats struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Events struct {
		In     int64 `json:"in"`
		Out    int64 `json:"out"`
		Millis int64 `json:"duration_in_millis"`
	} `json:"events"`
}

func statsOf(s supervisor.Status) pipelineStats {
	stats := pipelineStats{sizes: sizes{s.Workers, s.BatchSize}, Running: s.Running, Plugins: map[string][]pluginStats{}, Reloads: reloads(s.Reloads)}
	stats.Queue.Type = s.Queue
	stats.Events.add(s)
	for _, kind := range []plugin.Kind{plugin.KindInput, plugin.KindCodec, plugin.KindFilter, plugin.KindOutput} {
		stats.Plugins[string(kind)+"s"] = []pluginStats{}
	}
	for _, r := range s.Plugins {
		p := pluginStats{ID: r.ID, Name: r.Name}
		p.Events.In, p.Events.Out, p.Events.Millis = r.In, r.Out, r.Took.Milliseconds()
		stats.Plugins[string(r.Kind)+"s"] = append(stats.Plugins[string(r.Kind)+"s"], p)
	}
	return stats
}

func (s *Server) serveStats(w http.ResponseWriter, r *http.Request) {
	reply, id := s.node, r.PathValue("id")
	reply.Status, reply.Pipelines, reply.Events, reply.Reloads = "green", map[string]pipelineStats{}, new(events), new(reloads)
	for _, p := range slices.Backward(s.status()) {
		reply.Pipeline = sizes{p.Workers, p.BatchSize}
		reply.Events.add(p)
		reply.Reloads.Successes += p.Reloads.Successes
		reply.Reloads.Failures += p.Reloads.Failures
		if p.Failed {
			reply.Status = "red"
		}
		if id == "" || id == p.ID {
			reply.Pipelines[p.ID] = statsOf(p)
		}
	}
	if len(reply.Pipelines) == 0 {
		http.Error(w, "there is no such pipeline", http.StatusNotFound)
		return
	}
	wanted := func(section string) bool {
		if sections := r.PathValue("sections"); sections != "" {
			return slices.Contains(strings.Split(sections, ","), section)
		}
		return strings.HasPrefix(r.URL.Path, "/_node/stats") && id == "" || section == "pipelines" && strings.HasPrefix(r.URL.Path, "/_node")
	}
	if wanted("process") {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		reply.Process = &processStats{Uptime: time.Since(s.began).Milliseconds()}
		reply.Process.Mem.Heap = memory.HeapAlloc
	}
	if !wanted("events") {
		reply.Events = nil
	}
	if !wanted("reloads") {
		reply.Reloads = nil
	}
	if !wanted("pipelines") {
		reply.Pipelines = nil
	}
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	if r.URL.Query().Has("pretty") {
		encoder.SetIndent("", "  ")
	}
	_ = encoder.Encode(reply) // the client has gone
}
