//! Two surfaces of one file as the two epochs.

use crate::base::Error;
use crate::pipeline::Input;

/// If both epochs are the same parts of one file, and two were named, gives each epoch one of them.
pub fn choose([before, after]: &mut [Input<'_>; 2], is_moved: bool) -> Result<(), Error> {
    let [first, second] = [&before, &after].map(|input| input.name().canonicalize().ok());
    let is_same = first.is_some() && first == second && before.model.parts == after.model.parts;
    match before.model.parts.len() {
        2 if is_same => {
            before.model.parts.remove(1);
            after.model.parts.remove(0);
            Ok(())
        }
        1.. if is_same && !is_moved => {
            let [first, second] =
                ["before_parts", "after_parts"].map(|own| before.model.spell(own));
            Err(before.refuse(format!(
                "both epochs are the same parts of it; choose those of each with {first} and {second}"
            )))
        }
        _ => Ok(()),
    }
}
