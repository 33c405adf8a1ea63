//! What wide and long tables alike make their devices from.

use super::body::Body;
use crate::{
    history::{Options, Part},
    limits,
    rows::{
        channel::{Channel, ChannelKind},
        series::Series,
    },
};

pub fn channel(name: &str, options: &Options) -> Result<Channel, String> {
    if name.len() > limits::NAME_BYTES {
        return Err(format!(
            "the name {} is longer than {} bytes",
            crate::names::excerpt(name),
            limits::NAME_BYTES
        ));
    }
    Ok(Channel { name: options.renamed(name).into(), kind: ChannelKind::Process })
}

pub fn blank(body: &Body, device: u32) -> Part {
    let series = Series {
        device: body.words[device as usize].clone(),
        mode_names: body.mode_names.clone(),
        ..Series::default()
    };
    Part { series, ..Part::default() }
}
