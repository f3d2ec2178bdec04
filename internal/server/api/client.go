package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/command/validate"
	"datastash/internal/connector/httpclient"
	"datastash/internal/format/xlsx"
	"datastash/internal/storage"
)

// maxReplyBytes is more than any result needs.
const maxReplyBytes = 64 << 20

// Client has files checked by a server.
type Client struct {
	endpoint *url.URL
	http     *http.Client
}

// NewClient takes a server's URL, with or without /dryrun.
func NewClient(server string) (*Client, error) {
	endpoint, err := url.Parse(server)
	if err != nil || !storage.IsURL(server) {
		return nil, errors.New("the server must be an http(s) URL, such as http://127.0.0.1:8080")
	}
	endpoint.Path = strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), dryrunPath) + dryrunPath
	transport := httpclient.NewTransport(&net.Dialer{Timeout: 30 * time.Second})
	transport.ResponseHeaderTimeout = time.Minute
	return &Client{endpoint, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Check is validate.Check, done by the server.
func (c *Client) Check(ctx context.Context, name string, r io.Reader, o validate.Options) (*validate.Report, error) {
	if isWorkbook(o) {
		sheet, err := xlsx.Read(ctx, r, o.Sheet)
		if err != nil {
			return validate.Failed(name, fmt.Errorf("cannot read %s: %w", name, err)), nil
		}
		defer sheet.Text.Close()
		r, o.Options = sheet.Text.Reader(), xlsx.AdaptOptions(o.Options)
	}
	report, err := c.check(ctx, name, r, o)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // without the URL and its secrets
	}
	if err != nil {
		return nil, fmt.Errorf("%s was not checked by %s: %w", name, storage.DisplayName(c.endpoint.String()), err)
	}
	report.File = name
	return report, nil
}

func (c *Client) check(ctx context.Context, name string, r io.Reader, o validate.Options) (*validate.Report, error) {
	body, pipe := io.Pipe()
	defer body.Close()
	form := multipart.NewWriter(pipe)
	go func() { pipe.CloseWithError(writeForm(form, storage.TrimCompressionExt(name), r, o)) }()
	resp, data, err := c.send(ctx, http.MethodPost, c.endpoint, form.FormDataContentType(), body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusFound {
		return nil, newResponseError(resp, data)
	}
	poll, err := resp.Location()
	if err != nil {
		return nil, err
	}
	if poll.Scheme == c.endpoint.Scheme && poll.Host == c.endpoint.Host {
		poll.User = c.endpoint.User
	}
	retrier := retry.Retrier{Initial: 50 * time.Millisecond, Max: 2 * time.Second}
	err = retrier.Do(ctx, func() (err error) {
		resp, data, err = c.send(ctx, http.MethodGet, poll, "", nil)
		if err == nil && resp.StatusCode == http.StatusFound {
			return errors.New("the result is pending")
		}
		return retry.Permanent(err)
	})
	if err != nil {
		return nil, err
	}
	return readReport(resp, data)
}

func writeForm(form *multipart.Writer, name string, r io.Reader, o validate.Options) error {
	options, err := json.Marshal(o)
	if err == nil && string(options) != "{}" {
		err = form.WriteField("options", string(options))
	}
	if err != nil {
		return err
	}
	file, err := form.CreateFormFile("file", name)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, r); err != nil {
		return err
	}
	return form.Close()
}

func (c *Client) send(ctx context.Context, method string, to *url.URL, contentType string, body io.Reader) (*http.Response, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, to.String(), body)
	if err != nil {
		return nil, nil, err
	}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	return resp, data, err
}

// readReport does not trust the status alone: a proxy's 502 is no verdict.
func readReport(resp *http.Response, data []byte) (*validate.Report, error) {
	var report validate.Report
	if json.Unmarshal(data, &report) == nil &&
		(resp.StatusCode == http.StatusOK && report.Valid || resp.StatusCode == http.StatusBadGateway && report.Errors > 0) {
		return &report, nil
	}
	return nil, newResponseError(resp, data)
}

func newResponseError(resp *http.Response, data []byte) error {
	var body errorBody
	if json.Unmarshal(data, &body) == nil && body.Error != "" {
		return fmt.Errorf("it answered %s: %s", resp.Status, body.Error)
	}
	return fmt.Errorf("it answered %s, which is no verdict", resp.Status)
}
