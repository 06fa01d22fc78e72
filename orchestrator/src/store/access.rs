//! People's tokens, their sessions and their sign-in links.
