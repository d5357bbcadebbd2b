package participants

import (
	"context"
	"log/slog"

	"golang.org/x/text/unicode/norm"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// CheckSpelling refuses a user whom the tree has only in the other Unicode form, which looks the same.
// It does not take one for the other, since erasures are known by the hash of an ID as the records have it.
func CheckSpelling(ctx context.Context, from tree.Tree, users []string) error {
	var forms []string
	for _, user := range users {
		if composed, decomposed := norm.NFC.String(user), norm.NFD.String(user); composed != decomposed {
			forms = append(forms, user, composed, decomposed)
		}
	}
	if forms == nil {
		return nil
	}
	found, err := find(ctx, from, forms)
	for _, user := range users {
		for _, other := range []string{norm.NFC.String(user), norm.NFD.String(user)} {
			if err == nil && found[other] && !found[user] {
				return tree.Usagef("the user %+q is %+q in the tree, with its accents in the other Unicode form: copy the ID from a report, or from here: %s", user, other, other)
			}
		}
	}
	return err
}

// find tells which of some users have rows. It reads only the files that the catalog lacks.
func find(ctx context.Context, from tree.Tree, users []string) (map[string]bool, error) {
	from.Log = slog.New(slog.DiscardHandler) // the command's own survey names any damage
	survey, err := from.Survey(ctx, tree.Selection{Users: users}, tree.ListedIfNeeded)
	if err != nil {
		return nil, err
	}
	defer survey.Close()
	found := map[string]bool{}
	noteOwner := func(block *tree.Block) error {
		found[block.Owner.User] = true
		return nil
	}
	for _, topic := range survey.Topics {
		for file, err := range topic.Files(ctx) {
			if err == nil && file.Entry == nil {
				err = from.Records(ctx, []*tree.File{file}, noteOwner)
			} else if err == nil {
				for _, owner := range file.Entry.Participants {
					found[owner.User] = true
				}
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}
