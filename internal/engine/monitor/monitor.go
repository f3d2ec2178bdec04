// Package monitor serves a process's counts as Logstash's API and Prometheus do.
//
// The Prometheus text is a snapshot of those counts, without histograms, and so
// needs no metrics library. VictoriaMetrics/metrics would still leave the names and the
// escaping of labels to this package. BenchmarkPrometheus in bench/libraries compares the two.
package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"datastash/internal/base/version"
	"datastash/internal/connector/httpclient"
	"datastash/internal/engine/settings"
	"datastash/internal/engine/supervisor"
	"datastash/plugin"
)

// Server is a monitoring endpoint.
type Server struct {
	http.Server
	process settings.Process
	status  func() []supervisor.Status
	node    node
	began   time.Time
}

// Start listens at the first free port that the settings allow.
func Start(process settings.Process, status func() []supervisor.Status) (*Server, error) {
	if process.Auth == "basic" && (process.User == "" || process.Password == "") {
		return nil, errors.New("api.auth.type basic needs api.auth.basic.username and api.auth.basic.password")
	}
	listener, err := listen(cmp.Or(process.Host, "127.0.0.1"), cmp.Or(process.Port, "9600-9700"))
	if err != nil {
		return nil, fmt.Errorf("cannot serve monitoring: %w", err)
	}
	host, _ := os.Hostname() // without one, host is empty
	s := &Server{process: process, status: status, began: time.Now()}
	s.Addr = listener.Addr().String()
	s.node = node{Host: host, Version: version.Number, Address: s.Addr, ID: cmp.Or(process.Name, host), Name: cmp.Or(process.Name, host), EphemeralID: plugin.NewID()}
	routes := http.NewServeMux()
	for _, path := range []string{"/{$}", "/_health_report", "/_node", "/_node/pipelines", "/_node/stats", "/_node/stats/{$}", "/_node/stats/{sections}", "/_node/stats/pipelines/{id}"} {
		routes.HandleFunc("GET "+path, s.serveStats)
	}
	routes.HandleFunc("GET /metrics", s.serveMetrics)
	s.Handler, s.ReadHeaderTimeout, s.WriteTimeout, s.IdleTimeout = s.guard(routes), 10*time.Second, time.Minute, time.Minute
	go s.Serve(listener)
	return s, nil
}

func listen(host, ports string) (listener net.Listener, err error) {
	from, to, _ := strings.Cut(ports, "-")
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(cmp.Or(to, from)), 10, 16)
	if firstErr != nil || lastErr != nil || last < first {
		return nil, fmt.Errorf("api.http.port is %q; write a port such as 9600, or a range such as 9600-9700", ports)
	}
	for port := first; port <= last && listener == nil; port++ {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.FormatUint(port, 10)))
	}
	return listener, err
}

func (s *Server) guard(next http.Handler) http.Handler {
	if s.process.Auth != "basic" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !httpclient.HasBasicAuth(r, s.process.User, s.process.Password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="datastash"`)
			http.Error(w, "monitoring needs a user and password", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
