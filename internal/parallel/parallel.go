// Package parallel works through a list on several goroutines.
package parallel

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each calls work for the items, at most limit at once, and stops at the first error.
// It returns nil only if all of them were done.
func Each[T any](ctx context.Context, limit int, items []T, work func(context.Context, T) error) error {
	group, running := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(limit, len(items)) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(items)) && running.Err() == nil; i = next.Add(1) - 1 {
				if err := work(running, items[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}
