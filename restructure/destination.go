package restructure

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// destination is a place, with the rows of a batch that go there.
type destination struct {
	place route.Place
	parts []*part
	// attempts are the outputs that exist, in order.
	attempts []int
	// unusable are those of them that were found corrupt or empty.
	unusable []unusableError
	written  []writtenOutput
	// former is where an older version of the original put the same rows, if that is elsewhere. It is only read.
	former *destination
}

func (d *destination) path(attempt int) target.Path {
	return target.Path{Bucket: d.place.Bucket, Name: d.place.Path(attempt)}
}

// eachDestination finds what outputs the batch's places have, and works on several places at once.
func (t *Topic) eachDestination(ctx context.Context, b *batch, work func(context.Context, *destination) error) ([]*destination, error) {
	var all []*destination
	byPlace, byFolder := map[route.Place]*destination{}, map[target.Path][]*destination{}
	for _, file := range b.files {
		for _, part := range file.parts {
			d := byPlace[part.place]
			if d == nil {
				d = &destination{place: part.place}
				name, _ := path.Split(d.place.Prefix())
				folder := target.Path{Bucket: d.place.Bucket, Name: name}
				all, byPlace[d.place], byFolder[folder] = append(all, d), d, append(byFolder[folder], d)
				if place, differs := d.place.Former(); differs {
					d.former = &destination{place: place}
					byFolder[folder] = append(byFolder[folder], d.former)
				}
			}
			part.skip, d.parts = rowSet{}, append(d.parts, part)
		}
	}
	limit := t.job.options.OpenFiles
	if err := parallel.Each(ctx, limit, slices.Collect(maps.Values(byFolder)), t.findAttempts); err != nil {
		return nil, err
	}
	return all, parallel.Each(ctx, limit, all, func(ctx context.Context, d *destination) error {
		t.job.outputs <- struct{}{}
		defer func() { <-t.job.outputs }()
		return work(ctx, d)
	})
}

// findAttempts lists one folder once, and only as much of it as its places have in common.
func (t *Topic) findAttempts(ctx context.Context, folder []*destination) error {
	common := folder[0].place.Prefix()
	for _, d := range folder {
		for !strings.HasPrefix(d.place.Prefix(), common) {
			common = strings.ToValidUTF8(common[:len(common)-1], "")
		}
	}
	names, err := t.listOutputs(ctx, target.Path{Bucket: folder[0].place.Bucket, Name: common})
	for _, d := range folder {
		prefix := d.place.Prefix()
		i, _ := slices.BinarySearch(names, prefix)
		for ; i < len(names) && strings.HasPrefix(names[i], prefix); i++ {
			if attempt, ok := d.place.Attempt(names[i]); ok {
				d.attempts = append(d.attempts, attempt)
			}
		}
		slices.Sort(d.attempts)
	}
	return err
}

func (t *Topic) listOutputs(ctx context.Context, prefix target.Path) (names []string, _ error) {
	for name, err := range t.job.options.Target.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names, nil
}

// groupParts gathers parts by a key, in the order of their first rows.
func groupParts(parts []*part, key func(*part) string) (keys []string, groups map[string][]*part) {
	groups = map[string][]*part{}
	for _, p := range parts {
		k := key(p)
		if groups[k] == nil {
			keys = append(keys, k)
		}
		groups[k] = append(groups[k], p)
	}
	return keys, groups
}
