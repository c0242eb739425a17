//! A program in a real pseudo-terminal, with an emulator that shows what a person would see.

use std::{
    ffi::OsStr,
    io::{Read, Write},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    output: Receiver<Vec<u8>>,
    pub emulator: vt100::Parser,
    /// All that the program has written.
    pub raw: Vec<u8>,
    settings_at_start: String,
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

impl Terminal {
    /// At 80 by 24. The first word is the program.
    pub fn start(words: &[&OsStr], environment: &[(&str, &str)]) -> Self {
        let pair = portable_pty::native_pty_system().openpty(size(80, 24)).unwrap();
        let mut command = CommandBuilder::from_argv(words.iter().map(Into::into).collect());
        command.env_clear();
        command.cwd(env!("CARGO_MANIFEST_DIR"));
        for (name, value) in [("TERM", "xterm-256color")].iter().chain(environment) {
            command.env(name, value);
        }
        let settings_at_start = format!("{:?}", pair.master.get_termios().unwrap());
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) =
            (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(len @ 1..) = reader.read(&mut buffer) {
                sender.send(buffer[..len].to_vec()).ok();
            }
        });
        Self {
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            child,
            output,
            emulator: vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0),
            raw: Vec::new(),
            settings_at_start,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.emulator.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.master.resize(size(columns, rows)).unwrap();
        self
    }

    pub fn screen(&self) -> String {
        self.emulator.screen().contents()
    }

    /// False once the program has ended.
    #[track_caller]
    fn read(&mut self, deadline: Instant, awaited: &str) -> bool {
        match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(bytes) => {
                self.emulator.process(&bytes);
                self.raw.extend(bytes);
                true
            }
            Err(RecvTimeoutError::Disconnected) => false,
            Err(RecvTimeoutError::Timeout) => {
                panic!("waited in vain for {awaited:?}:\n{}", self.screen())
            }
        }
    }

    /// Waits until it does.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !self.screen().contains(text) {
            assert!(self.read(deadline, text), "it ended without {text:?}:\n{}", self.screen());
        }
        self
    }

    /// Waits until it has changed the terminal's settings, as it must to read a password.
    pub fn hides_input(&mut self) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while format!("{:?}", self.master.get_termios().unwrap()) == self.settings_at_start {
            assert!(Instant::now() < deadline, "what is typed would be shown");
            thread::sleep(Duration::from_millis(10));
        }
        self
    }

    /// Waits for the end, and gives the exit code. The terminal must be as it was found.
    #[track_caller]
    pub fn ends(&mut self) -> u32 {
        let deadline = Instant::now() + PATIENCE;
        while self.read(deadline, "the end") {}
        let screen = self.emulator.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.master.get_termios().unwrap()), self.settings_at_start);
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.child.kill().ok();
        }
    }
}
