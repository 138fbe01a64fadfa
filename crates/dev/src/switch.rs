//! A `dev` directory goes on with another application, or with a new build that has other roles.
//!
//! Each application has profiles of its own, since a receipt or a rotated key is about one database.
//! Those of the application that runs are in `users/`, and the others wait in `parked/APP/`.

use std::fs;

use anyhow::{Context, Result};
use standby_bundle::Application;
use standby_client::Profile;
use standby_owner::{Directory, directory::users_in, registrar::Registrar};
use standby_pki::files;
use standby_proto::{Secret, UserName};

/// Gives every user profiles for `app`. After a crash at any step, calling it again finishes it.
pub(crate) fn adopt(directory: &Directory, app: &Application) -> Result<()> {
    let _turn = directory.setup_turn()?;
    let (last, users_dir) = (directory.application()?, directory.users_dir());
    let parked = |app: &Application| directory.parked_dir().join(app.name.as_str());
    if last.name != app.name && users_dir.exists() {
        files::create_private_dir(&directory.parked_dir())?;
        fs::rename(&users_dir, parked(&last))
            .with_context(|| format!("cannot move the profiles to {}", parked(&last).display()))?;
        note!(
            "The profiles for {} wait in {} until it runs again. Its data is kept.",
            last.name,
            parked(&last).display()
        );
    }
    if last != *app {
        directory.set_application(app)?;
    }
    if !users_dir.exists() && parked(app).exists() {
        fs::rename(parked(app), &users_dir)?;
        directory.point_profiles_at(&directory.router_address()?);
    }

    let registrar = Registrar::of(directory)?;
    add_new_roles(directory, &registrar, app)?;
    let services = directory.services();
    for others in fs::read_dir(directory.parked_dir()).into_iter().flatten().flatten() {
        for user in users_in(&others.path()) {
            if !users_dir.join(user.as_str()).exists() && !services.contains(&user) {
                let key = data_key(&others.path(), &user, app.own_role());
                registrar.enrol(&user, &app.roles, &key.unwrap_or_else(Secret::random))?;
            }
        }
    }
    Ok(())
}

fn add_new_roles(directory: &Directory, registrar: &Registrar, app: &Application) -> Result<()> {
    let users = directory.people();
    for role in &app.roles {
        let lacks = |user: &&UserName| !directory.profile_dir(user, role.as_str()).exists();
        let mut has_data = false;
        for user in users.iter().filter(lacks) {
            let Some(key) = data_key(&directory.users_dir(), user, app.own_role()) else {
                continue;
            };
            registrar.add_role(user, role, &key)?;
            has_data |= directory.store().join(app.name.as_str()).join(user.as_str()).exists();
        }
        if has_data {
            note!(
                "Users have new profiles for the role {role}. A database that is older than the role \
                 has no key for it: put the output of `standby key add {role} --role {role}` in \
                 that profile's data.key."
            );
        }
    }
    Ok(())
}

/// The key in the user's profile for `role`, or failing that in any other.
fn data_key(users_dir: &std::path::Path, user: &UserName, role: &str) -> Option<Secret> {
    let home = users_dir.join(user.as_str());
    let mut profiles: Vec<_> = fs::read_dir(&home).ok()?.flatten().map(|dir| dir.path()).collect();
    profiles.sort_by_key(|dir| (!dir.ends_with(role), dir.clone()));
    profiles
        .iter()
        .find_map(|dir| files::read_text(&dir.join(Profile::DATA_KEY)).ok()?.trim().parse().ok())
}
