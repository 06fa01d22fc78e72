//! Makes and removes the volumes that have names, which only Podman needs.
//!
//! Such a volume outlasts its container. It has the attempt's labels, by which a sweep finds it after a crash.

use std::collections::HashMap;

use bollard::models::{Volume, VolumeCreateRequest};
use bollard::query_parameters::{ListVolumesOptionsBuilder, RemoveVolumeOptions};
use connect_policy::Id;

use super::engine::{Engine, failed, is_missing};
use crate::sandbox::error::Error;

/// A volume of the `local` driver, to be made before its container.
pub(super) struct NamedVolume {
    pub(super) name: String,
    pub(super) options: HashMap<String, String>,
}

impl Engine {
    /// Makes a volume for `attempt`.
    pub(super) async fn create_volume(
        &self,
        volume: &NamedVolume,
        attempt: &Id,
    ) -> Result<(), Error> {
        let request = VolumeCreateRequest {
            name: Some(volume.name.clone()),
            driver: Some("local".to_owned()),
            driver_opts: Some(volume.options.clone()),
            labels: Some(self.labels(attempt)),
            ..Default::default()
        };
        let created = self.docker.create_volume(request).await;
        created.map_err(failed("create a volume"))?;
        Ok(())
    }

    /// Lists this daemon's volumes: all, or those of one attempt.
    pub(super) async fn volumes(&self, attempt: Option<&Id>) -> Result<Vec<Volume>, Error> {
        let options = ListVolumesOptionsBuilder::new()
            .filters(&self.filters(None))
            .build();
        let listed = self.docker.list_volumes(Some(options)).await;
        let mut volumes = listed
            .map_err(failed("list volumes"))?
            .volumes
            .unwrap_or_default();
        // Given two labels, some versions of Podman list the volumes that have either.
        if let Some(attempt) = attempt {
            volumes.retain(|volume| volume.labels == self.labels(attempt));
        }
        Ok(volumes)
    }

    /// Removes a volume that no container has any more.
    pub(super) async fn remove_volume(&self, name: &str) -> Result<(), Error> {
        let removing = self.docker.remove_volume(name, None::<RemoveVolumeOptions>);
        match removing.await {
            Err(error) if !is_missing(&error) => Err(failed("remove a volume")(error)),
            _ => Ok(()),
        }
    }
}
