package oracle

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/oracle/oci-go-sdk/v65/common"
)

// newClient goes around the SDK's constructors. They would add retries and a circuit breaker, and can look a region
// up at a machine's metadata service.
func (a *api) newClient(client *http.Client, host, version string) common.BaseClient {
	return common.BaseClient{
		Host:          common.Region(a.spec.Location).EndpointForTemplate("", "https://"+host),
		BasePath:      version,
		UserAgent:     "bootstrap Oracle-GoSDK/" + common.Version(),
		Signer:        a.signer,
		HTTPClient:    dispatcher{client},
		Configuration: common.CustomClientConfiguration{RetryPolicy: new(common.NoRetryPolicy())},
	}
}

type callerKey struct{}

// call runs one operation of the SDK. When its context ends, the SDK returns at once and races with its own request.
// So it gets a context that never ends, and the dispatcher puts the caller's back on the request.
func call[In, Out any](ctx context.Context, doing string, operation func(context.Context, In) (Out, error), in In) (Out, error) {
	out, err := operation(context.WithValue(context.WithoutCancel(ctx), callerKey{}, ctx), in)
	return out, failure(doing, err)
}

type dispatcher struct{ client *http.Client }

func (d dispatcher) Do(request *http.Request) (*http.Response, error) {
	if ctx, ok := request.Context().Value(callerKey{}).(context.Context); ok {
		request = request.WithContext(ctx)
	}
	return d.client.Do(request)
}

// allPages collects a list. Only the lack of a next page ends it: a page may be short, or even empty.
func allPages[T any](read func(page *string) (items []T, next *string, err error)) (all []T, _ error) {
	for page := (*string)(nil); ; {
		items, next, err := read(page)
		if err != nil {
			return nil, err
		}
		if all, page = append(all, items...), next; page == nil || *page == "" {
			return all, nil
		}
	}
}

// list reads a list from a service whose package is not imported.
func list[T any](ctx context.Context, doing string, service common.BaseClient, path string, query url.Values) ([]T, error) {
	return allPages(func(page *string) (items []T, next *string, err error) {
		if page != nil {
			query.Set("page", *page)
		}
		request := common.MakeDefaultHTTPRequest(http.MethodGet, path)
		request.URL.RawQuery = query.Encode()
		response, err := service.Call(ctx, &request)
		defer common.CloseBodyIfValid(response)
		if err == nil {
			err, next = json.NewDecoder(response.Body).Decode(&items), new(response.Header.Get("opc-next-page"))
		}
		return items, next, failure(doing, err)
	})
}

// value is for the SDK's fields, which are nearly all pointers.
func value[T any](field *T) (zero T) {
	if field == nil {
		return zero
	}
	return *field
}
