package http_test

import (
	"fmt"
	"net/http"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMessagesShowTheURLTemplate(t *testing.T) {
	t.Parallel()
	const csv = "ssn,name\n078-05-1120,Ann\n"
	for status, exitCode := range map[int]int{422: 3, 401: 1, 302: 1} {
		a := serve(t, func(w http.ResponseWriter, r request) {
			w.Header().Set("Location", r.URL.Path+"/")
			http.Error(w, "no 078-05-1120 at "+r.URL.Path, status)
		})
		output := newJob(t, csv, `url => "%s/people/id-%%{ssn}?key=hunter22" http_method => post`, a.URL).Run(exitCode)
		holds(t, output, a.URL+"/people/id-%{ssn}: ")
		lacks(t, output, "078-05-1120", "hunter22")
	}
	a := serve(t, func(w http.ResponseWriter, r request) { http.Error(w, r.URL.Path, http.StatusServiceUnavailable) })
	filter := fmt.Sprintf(`} filter { http { url => "%s/people/%%{ssn}" } mutate { remove_field => ssn } } output { stdout {}`, a.URL)
	output := clitest.NewJob(t, csv, filter, "@timestamp").Run(0)
	holds(t, output, a.URL+"/people/%{ssn}: 503")
	lacks(t, output, "078-05-1120")
}
