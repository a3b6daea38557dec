package cloudsim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

func TestACrowdHasPoolsOfItsOwn(t *testing.T) {
	a := cloudsim.Start(t, cloudsim.Options{}).Open(func(testing.TB, *cloudsim.Account) cloudsim.Dialect { return cloudsim.Dialect{} })
	a.Do(func() {
		a.CreateTime, a.OperationTime = time.Hour, time.Hour
		original := a.Create(&cloudsim.Cluster{Name: "original", Pools: []*cloudsim.Pool{{Name: "main"}}})
		a.Crowd(original, []string{"copy"})
		original.DeletePool(original.Pools[0])

		copied := a.Named("copy").Pools[0]
		assert.Equal(t, "main", copied.Name)
		assert.Equal(t, cloudsim.Creating, copied.State)
		assert.NotEqual(t, original.Pools[0].ID, copied.ID, "some clouds find a pool by its ID alone")
	})
}
