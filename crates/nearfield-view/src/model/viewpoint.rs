//! The camera, as the user moves it.

use nearfield::picture::{Camera, Side};

/// How far the eye can back away from where the scene fits, and how far it can close in. Beyond
/// them the scene is a speck, or the eye is lost in the rounding of the target.
const MAGNIFICATION: [f64; 2] = [1e-2, 1e5];

/// A camera that is either fixed, or fitted to the scene for each frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewpoint {
    /// While `fits` is set, only the camera's direction counts.
    pub(super) camera: Camera,
    pub(super) fits: bool,
    magnification: f64,
}

impl Default for Viewpoint {
    fn default() -> Self {
        Self { camera: Side::Oblique.camera([0.0, 0.0, 1.0]), fits: true, magnification: 1.0 }
    }
}

impl Viewpoint {
    /// The scene's vertical.
    pub fn up(&self) -> [f64; 3] {
        self.camera.up
    }

    /// Whether the rays are parallel.
    pub fn is_orthographic(&self) -> bool {
        self.camera.orthographic
    }

    /// Chooses the projection.
    pub fn set_orthographic(&mut self, orthographic: bool) {
        self.camera.orthographic = orthographic;
    }

    /// Keeps the whole scene in the picture until the camera is moved.
    pub fn reframe(&mut self) {
        self.fits = true;
        self.magnification = 1.0;
    }

    /// Looks at the whole scene from a side.
    pub fn look_from(&mut self, side: Side, up: [f64; 3]) {
        let orthographic = self.is_orthographic();
        self.camera = side.camera(up);
        self.set_orthographic(orthographic);
        self.reframe();
    }

    /// Stops fitting, and stays where a picture was taken from.
    pub fn stay_at(&mut self, camera: Camera) {
        self.camera = camera;
        self.fits = false;
    }

    /// Turns the scene with a drag to the right and down, in heights of the picture.
    pub fn orbit(&mut self, [right, down]: [f64; 2]) {
        const DEGREES_PER_HEIGHT: f64 = 200.0;
        self.camera = self.camera.orbit(-right * DEGREES_PER_HEIGHT, down * DEGREES_PER_HEIGHT);
    }

    /// Slides the scene with such a drag.
    pub fn pan(&mut self, [right, down]: [f64; 2]) {
        self.camera = self.camera.pan(-right, down);
    }

    /// Magnifies, by moving the eye towards its target.
    pub fn zoom(&mut self, factor: f64) {
        let reached = (self.magnification * factor).clamp(MAGNIFICATION[0], MAGNIFICATION[1]);
        self.camera = self.camera.approach(reached / self.magnification);
        self.magnification = reached;
    }

    /// Slides the scene until a position lies in the middle, where orbits turn around it.
    pub fn center_on(&mut self, position: [f64; 3]) {
        let Camera { eye, target, .. } = self.camera;
        self.camera.eye = [0, 1, 2].map(|axis| position[axis] + (eye[axis] - target[axis]));
        self.camera.target = position;
    }
}
