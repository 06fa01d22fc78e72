//! Finds the place in the cache for the image of an `as_root`, and fills it once.

use connect_protocol::Layer;
use connect_shim::ROOT_CAPABILITIES;

use super::{records, save};
use crate::sandbox::docker::engine::{Engine, see_through};
use crate::sandbox::docker::images::find::Image;
use crate::sandbox::docker::running::RunningSandbox;
use crate::sandbox::docker::sandboxes::Sandboxes;
use crate::sandbox::error::Error;
use crate::sandbox::role::Role;
use crate::store::{Draft, Entry, StateError};

/// The place for the image of one `as_root`, which may not be there yet.
pub(crate) struct RootSlot<'a> {
    sandboxes: &'a Sandboxes<'a>,
    engine: &'a Engine,
    /// The image that the command starts from.
    base: &'a Image,
    entry: Entry,
}

/// The sole right to fill a [`RootSlot`].
pub(crate) struct RootDraft<'a> {
    slot: &'a RootSlot<'a>,
    draft: Draft,
}

impl<'a> RootSlot<'a> {
    /// Finds the slot for the grant's `as_root`. Its key is all that bears on what the command does.
    pub(crate) async fn find(sandboxes: &'a Sandboxes<'a>) -> Result<Self, Error> {
        let context = sandboxes.context();
        let grant = Role::RootSetup.share_of(context.grant);
        let base = sandboxes.image_of(&Role::RootSetup).await?;

        let rules = grant.egress.granted().iter();
        let rule_names: Vec<_> = rules.map(|rule| &rule.name).collect();
        let inputs = (&grant.as_root, &grant.env, &grant.runtime, rule_names);
        let key: [&str; 5] = [
            &base.id,
            &sandboxes.engine().await?.address,
            // It decides which credentials the gateway adds, and so what can be downloaded.
            &context.repository.to_string(),
            &context.policy.sha256,
            &format!("{inputs:?}"),
        ];
        Ok(Self {
            sandboxes,
            engine: sandboxes.engine().await?,
            base,
            entry: context.cache.open("as-root", &key).await?,
        })
    }

    /// Returns the right to run the command, or `None` once its image is there.
    ///
    /// It waits while another attempt runs the same command.
    pub(crate) async fn draft(&self) -> Result<Option<RootDraft<'_>>, Error> {
        let drafting = async {
            let draft = self.entry.edit().await?;
            // A person may have removed the image.
            if self.image().await?.is_some() {
                return Ok::<_, Error>(None);
            }
            draft.clear().await?;
            Ok(Some(RootDraft { slot: self, draft }))
        };
        let events = &self.sandboxes.context().events;
        Ok(events.unless_ended(drafting).await?)
    }

    /// Has the attempt's later sandboxes run on the slot's image, and describes it for the receipt.
    ///
    /// `when` says whether this attempt made it.
    pub(crate) async fn use_image(&self, when: &str) -> Result<Layer, Error> {
        let events = &self.sandboxes.context().events;
        let Some(files) = events.unless_ended(self.image()).await? else {
            return Err(Error::ImageMissing {
                image: records::name_in(&self.entry).unwrap_or_default(),
                fix: "something removed it just now, so run the phase again",
            });
        };
        let image = self.base.with_files_of(files);
        let image = self.sandboxes.use_after_root(image, self.entry.clone());

        let capabilities = ROOT_CAPABILITIES.map(|capability| capability.name);
        let detail = format!(
            "{when} on {} and made {}; as root with only {}, no new privileges and no writable mount",
            self.base.id,
            image.id,
            capabilities.join(", ")
        );
        Ok(Layer::new("as_root", detail))
    }

    async fn image(&self) -> Result<Option<Image>, Error> {
        match records::name_in(&self.entry) {
            Some(name) if self.entry.is_ready() => self.engine.find(&name).await,
            _ => Ok(None),
        }
    }
}

impl RootDraft<'_> {
    /// Fills the slot from the command's sandbox, and removes that. Every process in it must be dead.
    pub(in crate::sandbox) async fn save(self, sandbox: RunningSandbox) -> Result<(), Error> {
        let RootSlot { engine, entry, .. } = self.slot;
        let context = self.slot.sandboxes.context();
        let events = &context.events;

        let saving = async {
            let name = records::reserve_name(&engine.state_dir, entry)?;
            save::save(engine, &sandbox, &name, &context.scratch.root).await
        };
        let saved = events.unless_ended(Box::pin(saving)).await;
        let removed = see_through(events, sandbox.remove()).await;
        // The first error is the cause. What cannot be removed now goes with the scratch folder.
        let size = saved?;
        removed?;

        self.draft.finish_with_outside(size).await?;
        let keeping = async { entry.keep().await.map_err(StateError) };
        Ok(events.unless_ended(keeping).await?)
    }
}
