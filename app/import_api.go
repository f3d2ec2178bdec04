package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"datastash/internal/connector/httpclient"
	"datastash/internal/connector/paging"
	"datastash/internal/storage"
)

// sendFlagNames are the flags for an API that is the destination.
const sendFlagNames = "batch-size http-header http-method rate-limit wrap mapping row-errors row-success responses oauth2-token-url oauth2-scope"

// fetchFlagNames are the flags for an API that is the source.
const fetchFlagNames = "paginate source-header source-oauth2-token-url source-oauth2-scope source-ca source-cert source-key source-insecure"

// These start the names of the environment variables with the OAuth2 credentials.
const oauth2Prefix, sourceOAuth2Prefix = "DATASTASH_OAUTH2_", "DATASTASH_SOURCE_OAUTH2_"

// fetchFlags holds the values of fetchFlagNames.
type fetchFlags struct {
	httpclient.SourceOptions
	rule       string
	headers    []string
	isInsecure bool
	// client is nil if no such flag is given.
	client *http.Client
}

func (f *importFlags) registerAPIFlags(cmd *cobra.Command) {
	flags, api := cmd.Flags(), &f.destination.API
	flags.StringVar(&api.Method, "http-method", "", "the requests' `METHOD`: post, put, patch or delete (default post); %{column} in --to is a row's value")
	flags.Float64Var(&api.RateLimit, "rate-limit", 0, "send at most `N` requests in a second")
	flags.StringVar(&api.Wrap, "wrap", "", "send batches as {\"`KEY`\": [...]} (of 100 rows without --batch-size)")
	flags.StringVar(&api.Mapping, "mapping", "", "send this `JSON` object for each row; \"%{column}\" becomes the column's value, with its type")
	flags.StringVar(&api.RowErrors, "row-errors", "", "reject a row whose value at this `PATH` of a 2xx response, such as results[].error, is not null, false or empty")
	flags.StringVar(&api.RowSuccess, "row-success", "", "reject a row whose value at this `PATH` is null, false or empty")
	flags.StringVar(&api.Responses, "responses", "", "append each row's source line and response to this JSON Lines `FILE`")
	flags.StringVar(&api.OAuth2.TokenURL, "oauth2-token-url", "", "get tokens from this `URL`, with $"+oauth2Prefix+"CLIENT_ID, and _CLIENT_SECRET or _REFRESH_TOKEN")
	flags.StringArrayVar(&api.OAuth2.Scopes, "oauth2-scope", nil, "request this OAuth2 `SCOPE`; may be repeated")
	fetch := &f.fetch
	flags.StringVar(&fetch.rule, "paginate", "", "find the next page by this `RULE`: next:PATH, cursor:PATH:PARAMETER, page:PARAMETER, offset:PARAMETER or none (default the Link header)")
	flags.StringArrayVar(&fetch.headers, "source-header", nil, "send the source this `header`, written as \"Name: value\"")
	flags.StringVar(&fetch.OAuth2.TokenURL, "source-oauth2-token-url", "", "get the source's tokens from this `URL`, with $"+sourceOAuth2Prefix+"CLIENT_ID, and _CLIENT_SECRET or _REFRESH_TOKEN")
	flags.StringArrayVar(&fetch.OAuth2.Scopes, "source-oauth2-scope", nil, "request this OAuth2 `SCOPE` for the source; may be repeated")
	flags.StringArrayVar(&fetch.TLS.SSLAuthorities, "source-ca", nil, "trust the authorities in this PEM `FILE` instead of the system's")
	flags.StringVar(&fetch.TLS.SSLCertificate, "source-cert", "", "present the client certificate in this PEM `FILE`")
	flags.StringVar(&fetch.TLS.SSLKey, "source-key", "", "PEM `FILE` of the private key for --source-cert")
	flags.BoolVar(&fetch.isInsecure, "source-insecure", false, "do not verify the source's certificate")
	cmd.MarkFlagsRequiredTogether("source-cert", "source-key")
	cmd.MarkFlagsMutuallyExclusive("source-ca", "source-insecure")
}

// prepareAPIFlags checks the flags for APIs, and reads the credentials that they need.
func (f *importFlags) prepareAPIFlags(sources []string) error {
	api := &f.destination.API
	if api.Responses != "" && f.shards.server.URL != "" {
		return errors.New("--responses does not go with --nats, since workers cannot share a file")
	}
	if responses, err := os.Stat(api.Responses); err == nil {
		for _, name := range sources {
			if source, err := os.Stat(name); err == nil && os.SameFile(source, responses) {
				return fmt.Errorf("--responses names the source %s; choose another file", name)
			}
		}
	}
	return readOAuth2Credentials(&api.OAuth2, "--oauth2-token-url", oauth2Prefix)
}

// prepareFetchFlags checks the flags for a source that is an API, and makes its client.
func (f *importFlags) prepareFetchFlags(cmd *cobra.Command, sources []string) (err error) {
	fetch, names := &f.fetch, strings.Fields(fetchFlagNames)
	if f.options.Paging, err = paging.ParseRule(fetch.rule); err != nil {
		return fmt.Errorf("--paginate: %w", err)
	}
	for _, name := range names {
		switch {
		case !cmd.Flags().Changed(name):
		case !slices.ContainsFunc(sources, storage.IsURL):
			return fmt.Errorf("--%s needs an http(s) URL as a source", name)
		case f.shards.server.URL != "" && (name != "paginate" || !f.options.Paging.IsDisabled()):
			return fmt.Errorf("--%s does not go with --nats, since each worker requests the URL itself; import it into a file first", name)
		}
	}
	if !slices.ContainsFunc(names, cmd.Flags().Changed) {
		return nil
	}
	if fetch.Header, err = httpclient.ParseHeaderLines(fetch.headers); err != nil {
		return fmt.Errorf("--source-header: %w", err)
	}
	if fetch.OAuth2.TokenURL != "" && fetch.Header["Authorization"] != nil {
		return errors.New("--source-oauth2-token-url and --source-header both set the Authorization header; remove one of them")
	}
	// The destination's secret must not go to another token endpoint.
	prefix, destinationURL := sourceOAuth2Prefix, f.destination.API.OAuth2.TokenURL
	if os.Getenv(prefix+"CLIENT_ID") == "" && os.Getenv(oauth2Prefix+"CLIENT_ID") != "" && (destinationURL == "" || destinationURL == fetch.OAuth2.TokenURL) {
		prefix = oauth2Prefix
	}
	if err := readOAuth2Credentials(&fetch.OAuth2, "--source-oauth2-token-url", prefix); err != nil {
		return err
	}
	if fetch.isInsecure {
		fetch.TLS.SSLVerificationMode = "none"
	}
	if fetch.client, err = httpclient.NewSourceClient(fetch.SourceOptions, sources, slog.Default()); err != nil {
		return fmt.Errorf("--source-ca, --source-cert or --source-key: %w", err)
	}
	return nil
}

// readOAuth2Credentials completes o, whose TokenURL is from flagName, from the environment variables with prefix.
func readOAuth2Credentials(o *httpclient.OAuth2, flagName, prefix string) error {
	if o.TokenURL == "" {
		if len(o.Scopes) > 0 {
			return fmt.Errorf("%s needs %s", strings.Replace(flagName, "token-url", "scope", 1), flagName)
		}
		return nil
	}
	if _, err := httpclient.ParseURL(o.TokenURL); err != nil {
		return fmt.Errorf("%s: %w", flagName, err)
	}
	o.ClientID, o.ClientSecret, o.RefreshToken = os.Getenv(prefix+"CLIENT_ID"), os.Getenv(prefix+"CLIENT_SECRET"), os.Getenv(prefix+"REFRESH_TOKEN")
	if !o.HasCredentials() {
		return fmt.Errorf("%s needs the environment variables %sCLIENT_ID, and %[2]sCLIENT_SECRET or %[2]sREFRESH_TOKEN", flagName, prefix)
	}
	return nil
}
