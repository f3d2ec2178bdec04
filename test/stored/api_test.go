//go:build linux

package stored_test

import (
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// apiURL is part of an import's identity, so it must not contain a random port.
// Requests reach the mock as their HTTP proxy.
const apiURL = "http://api.invalid/rows"

// apiRequest is one row that the mock received.
type apiRequest struct {
	ID             int    `json:"id"`
	IdempotencyKey string `json:"idempotency_key"`
	Accepted       bool   `json:"accepted"`
}

// mockAPI accepts a limited number of requests, and answers the rest with 503.
type mockAPI struct {
	mu       sync.Mutex
	limit    int
	requests []apiRequest
}

func startAPI(t *testing.T) *mockAPI {
	api := &mockAPI{limit: math.MaxInt}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	for _, name := range []string{"HTTP_PROXY", "http_proxy"} {
		t.Setenv(name, server.URL)
	}
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	return api
}

func (a *mockAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := apiRequest{IdempotencyKey: r.Header.Get("Idempotency-Key")}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	request.Accepted = len(a.requests) < a.limit
	a.requests = append(a.requests, request)
	if !request.Accepted {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (a *mockAPI) setLimit(limit int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.limit = limit
}

func (a *mockAPI) getRequests() []apiRequest {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}
