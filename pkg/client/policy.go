package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sluice-hpc/sluice/pkg/api"
)

// Priorities explains the priorities of the waiting jobs that a filter selects.
func (c *Client) Priorities(ctx context.Context, f api.JobFilter) (api.PriorityList, error) {
	return get[api.PriorityList](ctx, c, "/priorities", filterQuery(f))
}

// Diagnose says what holds a job of the queue. Of an array it takes the first task that waits.
func (c *Client) Diagnose(ctx context.Context, job api.JobRef) (api.Diagnosis, error) {
	return get[api.Diagnosis](ctx, c, "/diagnosis", url.Values{"job": {job.String()}})
}

// Shares returns every association's standing in fair-share.
func (c *Client) Shares(ctx context.Context) (api.ShareList, error) {
	return get[api.ShareList](ctx, c, "/shares", nil)
}

// Quotas returns, for each resource that has any quota, the account tree depth first.
func (c *Client) Quotas(ctx context.Context) ([]api.QuotaUse, error) {
	return get[[]api.QuotaUse](ctx, c, "/quotas", nil)
}

// Licenses lists the cluster's licences by name.
func (c *Client) Licenses(ctx context.Context) ([]api.License, error) {
	return get[[]api.License](ctx, c, "/licenses", nil)
}

// Reservations lists the reservations by name.
func (c *Client) Reservations(ctx context.Context) ([]api.Reservation, error) {
	return get[[]api.Reservation](ctx, c, "/reservations", nil)
}

// Reserve makes a reservation.
func (c *Client) Reserve(ctx context.Context, e api.ReservationEdit) (api.Reservation, error) {
	return do[api.Reservation](ctx, c, call{method: http.MethodPost, path: "/reservations", body: e})
}

// UpdateReservation changes the reservation that the edit names.
func (c *Client) UpdateReservation(ctx context.Context, e api.ReservationEdit) (api.Reservation, error) {
	return do[api.Reservation](ctx, c, call{method: http.MethodPatch, path: "/reservations/" + url.PathEscape(e.Name), body: e, repeatable: true})
}

// DeleteReservation removes a reservation that no job runs in or waits for.
func (c *Client) DeleteReservation(ctx context.Context, name string) error {
	return c.send(ctx, call{method: http.MethodDelete, path: "/reservations/" + url.PathEscape(name)})
}
