// Package api registers HTTP APIs as an import destination.
package api

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/transform"
	"datastash/internal/config/logstash"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage"
	"datastash/plugin"
)

func init() {
	destination.Register(destination.Kind{
		Description: "an http(s):// URL",
		Matches:     storage.IsURL,
		Resumable:   true, SendsRequests: true,
		Check:     checkOptions,
		NewTarget: newTarget,
	})
}

// defaultWrappedBatchSize is the batch size of --wrap without --batch-size.
const defaultWrappedBatchSize = 100

var methods = []string{"post", "put", "patch", "delete"}

func getMethod(o *destination.Options) string { return cmp.Or(strings.ToLower(o.API.Method), "post") }

// getBatchSize returns 0 if a request holds one object.
func getBatchSize(o *destination.Options) int {
	if o.API.Wrap != "" {
		return cmp.Or(o.BatchSize, defaultWrappedBatchSize)
	}
	return o.BatchSize
}

func checkOptions(o *destination.Options) error {
	header, errHeader := httpclient.ParseHeaderLines(o.Headers)
	_, errRule := httpclient.NewResultRule(o.API.RowErrors, o.API.RowSuccess, getBatchSize(o) > 1)
	switch {
	case o.BatchSize < 0:
		return errors.New("--batch-size must be at least 1")
	case errHeader != nil:
		return fmt.Errorf("--http-header: %w", errHeader)
	case !slices.Contains(methods, getMethod(o)):
		return fmt.Errorf("--http-method must be post, put, patch or delete, not %q", o.API.Method)
	case !(o.API.RateLimit >= 0) || math.IsInf(o.API.RateLimit, 0):
		return errors.New("--rate-limit must be a positive number of requests in a second")
	case errRule != nil:
		return fmt.Errorf("--row-errors or --row-success: %w", errRule)
	case o.API.OAuth2.TokenURL != "" && header["Authorization"] != nil:
		return errors.New("--oauth2-token-url and --http-header both set the Authorization header; remove one of them")
	case o.API.Mapping != "":
		if _, err := httpclient.ParseMappingJSON(o.API.Mapping); err != nil {
			return fmt.Errorf("--mapping: %w", err)
		}
	}
	return nil
}

// checkPlaceholders refuses a %{column} that the table lacks.
func checkPlaceholders(o *destination.Options, table *destination.Table) error {
	mapping, _ := httpclient.ParseMappingJSON(cmp.Or(o.API.Mapping, "{}")) // checkOptions has parsed it
	fields := slices.Concat(table.Fields(), o.ReservedNames())
	flags := []string{"--to", "--http-header", "--mapping"}
	for i, template := range []event.Value{event.String(o.To), event.String(strings.Join(o.Headers, "\n")), mapping} {
		for _, path := range httpclient.ListMappedFields(template) {
			if names := path.Names(); len(table.Columns) > 0 && len(names) > 0 && names[0] != "@metadata" && !slices.Contains(fields, names[0]) {
				return fmt.Errorf("%s: %w", flags[i], transform.DescribeMissingColumn(names[0], fields))
			}
		}
	}
	return nil
}

func newTarget(o *destination.Options, table *destination.Table) (*destination.Target, error) {
	// The same rows may be sent to one URL with another method, such as DELETE after PUT.
	historyKey := o.To
	if method := getMethod(o); method != "post" {
		historyKey = method + " " + o.To
	}
	target := &destination.Target{
		Typed: true, Sparse: true,
		Config: &logstash.Config{Outputs: []logstash.Node{&logstash.Plugin{Name: "http", Options: listOutputOptions(o)}}},
		NewHistory: func(env *plugin.Env, isReadOnly bool) checkpoint.History {
			return checkpoint.NewFileHistory(env, historyKey, isReadOnly)
		},
	}
	return target, checkPlaceholders(o, table)
}

// listOutputOptions returns the options of the http output.
func listOutputOptions(o *destination.Options) []logstash.Entry {
	api, oauth2 := &o.API, &o.API.OAuth2
	options := slices.DeleteFunc([]logstash.Entry{
		newEntry("url", o.To), newEntry("http_method", getMethod(o)), newEntry("rate_limit", strconv.FormatFloat(api.RateLimit, 'f', -1, 64)),
		newEntry("wrap", api.Wrap), newEntry("typed_mapping", api.Mapping),
		newEntry("row_errors", api.RowErrors), newEntry("row_success", api.RowSuccess), newEntry("responses", api.Responses),
		newEntry("oauth2_token_url", oauth2.TokenURL), newEntry("oauth2_scope", strings.Join(oauth2.Scopes, " ")),
		newEntry("oauth2_client_id", oauth2.ClientID), newEntry("oauth2_client_secret", oauth2.ClientSecret),
		newEntry("oauth2_refresh_token", oauth2.RefreshToken),
	}, func(entry logstash.Entry) bool { return entry.Value.Text == "" })
	if size := getBatchSize(o); size > 0 {
		options = append(options, newEntry("format", "json_batch"), newEntry("batch_size", strconv.Itoa(size)))
	}
	headers := logstash.Value{Kind: logstash.Hash}
	for _, header := range o.Headers {
		name, value, _ := strings.Cut(header, ":")
		headers.Entries = append(headers.Entries, newEntry(strings.TrimSpace(name), strings.TrimSpace(value)))
	}
	return append(options, logstash.Entry{Name: "headers", Value: headers})
}

func newEntry(name, value string) logstash.Entry {
	return logstash.Entry{Name: name, Value: logstash.Value{Text: value}}
}
