//! Lists the cards, and chooses the one that is used.

use std::ops::Range;

use ash::vk;
use nearfield_core::backend::DeviceError;

use crate::driver;
use crate::failure::{failed, refusal};
use crate::info::CardInfo;

fn list() -> Result<Vec<CardInfo>, DeviceError> {
    let instance = driver::instance()?;
    // SAFETY: the instance lives.
    let handles = match unsafe { instance.enumerate_physical_devices() } {
        // This is the loader's word for drivers that have no card.
        Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
        handles => handles.map_err(failed("list the cards"))?,
    };
    if handles.is_empty() {
        return Err(refusal("no driver finds a card"));
    }
    Ok(handles.into_iter().map(|handle| CardInfo::new(instance, handle)).collect())
}

/// The numbers of the cards that may be used: that which is `asked` for, or else all.
fn allowed(cards: usize, asked: Option<&str>) -> Result<Range<usize>, DeviceError> {
    match asked.map(|text| (text, text.trim().parse::<usize>())) {
        None => Ok(0..cards),
        Some((_, Ok(number))) if number < cards => Ok(number..number + 1),
        Some((text, _)) => Err(refusal(format_args!(
            "NEARFIELD_VULKAN_CARD must be a number from 0 to {}, not '{text}'",
            cards - 1
        ))),
    }
}

/// Of the allowed cards, the first usable one of the best kind.
fn choose(cards: &[CardInfo], allowed: Range<usize>) -> Result<usize, DeviceError> {
    let usable = allowed.clone().filter(|&number| cards[number].obstacle.is_none());
    usable.min_by_key(|&number| cards[number].kind).ok_or_else(|| {
        let reasons: Vec<_> = cards[allowed].iter().map(CardInfo::describe).collect();
        refusal(format_args!("no card can be used: {}", reasons.join("; ")))
    })
}

fn allowed_by_user(cards: usize) -> Result<Range<usize>, DeviceError> {
    let asked = driver::variable("NEARFIELD_VULKAN_CARD");
    allowed(cards, asked.as_deref().map(|text| text.to_string_lossy()).as_deref())
}

/// The card that does the work.
pub fn chosen() -> Result<CardInfo, DeviceError> {
    let mut cards = list()?;
    let number = choose(&cards, allowed_by_user(cards.len())?)?;
    Ok(CardInfo { is_chosen: true, ..cards.swap_remove(number) })
}

/// All the cards that the drivers show, in the order of their numbers.
pub fn cards() -> Result<Vec<CardInfo>, DeviceError> {
    let mut cards = list()?;
    if let Ok(number) = choose(&cards, allowed_by_user(cards.len())?) {
        cards[number].is_chosen = true;
    }
    Ok(cards)
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::driver::VERSION;
    use crate::info::{EXTENSIONS, check_offer};

    fn card(name: &str, kind: usize, extensions: &[&CStr]) -> CardInfo {
        let obstacle = check_offer(VERSION, extensions).err();
        CardInfo { name: name.into(), kind, obstacle, version: VERSION, ..CardInfo::default() }
    }

    #[test]
    fn hardware_comes_before_software_unless_a_number_is_given() {
        let cards =
            [card("soft", 4, &EXTENSIONS), card("old", 0, &[]), card("built in", 1, &EXTENSIONS)];
        assert_eq!(
            [None, Some("0")].map(|asked| choose(&cards, allowed(3, asked).unwrap()).unwrap()),
            [2, 0]
        );
        for wrong in ["3", "-1", "first"] {
            assert!(allowed(3, Some(wrong)).unwrap_err().0.contains("from 0 to 2"));
        }
    }

    #[test]
    fn a_card_without_ray_tracing_is_refused_with_the_reason() {
        let cards = [card("old", 0, &EXTENSIONS[1..]), card("soft", 4, &EXTENSIONS)];
        for refused in [choose(&cards[..1], 0..1), choose(&cards, 0..1)] {
            assert_eq!(
                refused.unwrap_err().0,
                "vulkan: no card can be used: old, discrete, 0 GB, Vulkan 1.2: no ray tracing, as \
                 its driver lacks VK_KHR_ray_tracing_pipeline"
            );
        }
        assert!(check_offer(vk::API_VERSION_1_1, &EXTENSIONS).unwrap_err().contains("too old"));
    }
}
