package httpclient

import (
	"errors"
	"fmt"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/internal/base/retry"
)

// ResultRule reads a result for each row from a 2xx response.
type ResultRule struct {
	// array is the path of the results, if hasElements. Otherwise the body is the one result.
	array       JSONPath
	hasElements bool
	// errorPath and successPath are relative to a result, and nil if they are not set.
	errorPath, successPath *JSONPath
}

// NewResultRule returns the rule for the paths of a row's error and of its success, or nil
// if both are empty. isBatched says that a request may hold several rows.
func NewResultRule(errorPath, successPath string, isBatched bool) (*ResultRule, error) {
	var rule *ResultRule
	for i, text := range []string{errorPath, successPath} {
		if text == "" {
			continue
		}
		path, err := ParseJSONPath(text)
		if err != nil {
			return nil, err
		}
		array, within, hasElements := path.CutElements()
		switch {
		case isBatched && !hasElements:
			return nil, fmt.Errorf("the path %q gives one result for a whole batch; mark the array of results, as in results[].error", text)
		case rule == nil:
			rule = &ResultRule{array: array, hasElements: hasElements}
		case rule.array != array || rule.hasElements != hasElements:
			return nil, fmt.Errorf("the paths %q and %q must name the same array of results", errorPath, successPath)
		}
		if i == 0 {
			rule.errorPath = &within
		} else {
			rule.successPath = &within
		}
	}
	return rule, nil
}

// ReadResults returns the result of each of rowCount rows. The error is nil or ItemErrors, or
// else it is the destination's, and there are no results.
func (c *Client) ReadResults(rule *ResultRule, r *Request, reply *Response, rowCount int) ([]event.Value, error) {
	results, err := rule.selectResults(reply, rowCount)
	if err != nil {
		failure := c.NewStatusError(r, reply)
		failure.Class, failure.Message = DestinationError, fmt.Sprintf("%v, so it is not known which rows were accepted: %s", err, failure.Message)
		return nil, retry.Permanent(failure)
	}
	var itemErrors ItemErrors
	for i, result := range results {
		reason, isRejected := rule.findRejection(result)
		if !isRejected {
			continue
		}
		if itemErrors == nil {
			itemErrors = make(ItemErrors, rowCount)
		}
		message := formatExcerpt(c.redactSecrets(r, reason))
		itemErrors[i] = &Error{Status: reply.Status, Message: message, Class: RowError, Permanent: true}
	}
	if itemErrors == nil {
		return results, nil
	}
	return results, itemErrors
}

func (rule *ResultRule) selectResults(reply *Response, rowCount int) ([]event.Value, error) {
	if len(reply.Body) == 0 && !rule.hasElements && rule.successPath == nil {
		return []event.Value{event.Null()}, nil
	}
	body, err := reply.ParseJSON()
	if err != nil {
		return nil, errors.New("the response is not JSON")
	}
	if !rule.hasElements {
		return []event.Value{body}, nil
	}
	array, _ := rule.array.Find(body)
	if array.Kind() != event.KindArray {
		return nil, fmt.Errorf("the response has no array of results at %q", rule.array+"[]")
	}
	if count := len(array.Array()); count != rowCount {
		return nil, fmt.Errorf("the response has %s at %q for %s", diag.Plural(count, "result"), rule.array+"[]", diag.Plural(rowCount, "row"))
	}
	return array.Array(), nil
}

func (rule *ResultRule) findRejection(result event.Value) (reason string, isRejected bool) {
	const prefix = "the API reports a failure: "
	if rule.errorPath != nil {
		switch value, _ := rule.errorPath.Find(result); {
		case IsEmpty(value):
		case value.Kind() == event.KindString:
			return prefix + value.String(), true
		case value.IsNested():
			return prefix + mem.String(value.AppendJSON(nil)), true
		default: // true or a number says less than the whole result
			return prefix + mem.String(result.AppendJSON(nil)), true
		}
	}
	if rule.successPath != nil {
		if value, _ := rule.successPath.Find(result); IsEmpty(value) {
			return prefix + mem.String(result.AppendJSON(nil)), true
		}
	}
	return "", false
}
