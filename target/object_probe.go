package target

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
)

// A gateway that checks a condition and then writes lets both writers of a race through. More races, unlike
// more writers in one, take no longer on a store that makes the losers queue, as SeaweedFS does.
const (
	probeRaces   = 8
	probeWriters = 2
)

// probePrefix starts the names in the state of all that the probe writes. Any of them may be deleted.
const probePrefix = ".probe-"

func (o *objects) Prepare(ctx context.Context) (atomic bool, err error) {
	return o.prepare(ctx, o.recallOrProbe)
}

// prepare finds the form of the store's conditions, once.
func (o *objects) prepare(ctx context.Context, find func(context.Context) (Store, error)) (atomic bool, err error) {
	o.probing.Lock()
	defer o.probing.Unlock()
	if !o.probed {
		o.conditional, err = find(ctx)
		if err != nil {
			return false, fmt.Errorf("first write to the target: %w", err)
		}
		o.probed = true
	}
	return o.conditional != nil, nil
}

// probe gives the store in a form whose conditions are atomic, or nil if it has none.
// It works on objects of its own, so that other processes have no bearing on what it finds.
func (o *objects) probe(ctx context.Context) (conditional Store, err error) {
	keys := make([]string, probeRaces)
	for i := range keys {
		keys[i] = o.state + probePrefix + rand.Text()
	}
	defer func() {
		err = errors.Join(err, o.removeScratch(ctx, keys...))
	}()
	created, err := holdsForAll(ctx, keys, func(key string) (bool, error) { return o.race(ctx, o.store, key, "") })
	if !created {
		return nil, err
	}
	for _, form := range forms(o.store) {
		replaced, err := holdsForAll(ctx, keys, func(key string) (bool, error) {
			version, err := o.version(ctx, o.bucket, key)
			if err != nil {
				return false, err
			}
			return o.race(ctx, form, key, version)
		})
		if err != nil {
			return nil, err
		}
		if replaced {
			return form, nil
		}
	}
	return nil, nil
}

// holdsForAll tries all keys at once.
func holdsForAll(ctx context.Context, keys []string, try func(key string) (bool, error)) (bool, error) {
	var failed atomic.Bool
	err := parallel.Each(ctx, len(keys), keys, func(_ context.Context, key string) error {
		holds, err := try(key)
		failed.CompareAndSwap(false, !holds)
		return err
	})
	return err == nil && !failed.Load(), err
}

// race has several writers replace one version of an object, which is blank for none.
// It tells whether just one of them was let through, and a latecomer is refused too.
func (o *objects) race(ctx context.Context, store Store, key, old string) (atomic bool, _ error) {
	results := make([]error, probeWriters+1)
	write := func(writer int) {
		content := section([]byte(rand.Text())) // an ETag may be a hash, so no two write the same
		results[writer] = store.Put(ctx, o.bucket, key, content, Condition{Absent: old == "", Version: old})
	}
	var writers sync.WaitGroup
	for writer := range probeWriters {
		writers.Go(func() { write(writer) })
	}
	writers.Wait()
	write(probeWriters)

	allowed := 0
	for _, err := range results {
		switch {
		case err == nil:
			allowed++
		case errors.Is(err, errors.ErrUnsupported):
			return false, nil
		case !errors.Is(err, ErrConflict):
			return false, err
		}
	}
	if allowed > 0 {
		return allowed == 1, nil
	}
	// Either the store refuses a condition that holds, or the winner's reply was lost.
	version, err := o.version(ctx, o.bucket, key)
	return err == nil && version != old, err
}

// version is blank if there is no such object.
func (o *objects) version(ctx context.Context, bucket, key string) (string, error) {
	content, version, err := o.store.Get(ctx, bucket, key)
	if err != nil {
		return "", unlessMissing(err)
	}
	return version, content.Close()
}
