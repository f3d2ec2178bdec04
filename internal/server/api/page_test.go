package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPanicInPageRequestGets500(t *testing.T) {
	response := httptest.NewRecorder()
	handler := answer(func(*http.Request) (int, error) { panic("a bug") })
	handler(response, httptest.NewRequest("POST", "/", nil))
	if response.Code != http.StatusInternalServerError || !strings.Contains(response.Body.String(), "internal error") {
		t.Errorf("status %d, body %s", response.Code, response.Body)
	}
}
